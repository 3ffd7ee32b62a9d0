// A page in headless Chromium, and the faults that no test of the console allows.

const { chromium } = require("playwright-core");

/** Calls `use` with the page at `url`, and the list that its faults are added to. */
exports.withPage = async (url, use) => {
  const browser = await chromium.launch({ executablePath: process.env.SEMROUTE_TEST_CHROMIUM });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 }, ignoreHTTPSErrors: true });
    page.setDefaultTimeout(45_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
    // A failed request that the page then tells of is no fault. A breach of the content security policy is.
    page.on("console", (line) => line.type() === "error" && !line.text().startsWith("Failed to load resource") && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(url) || faults.push(`asked for ${request.url()}`));
    page.on("response", (answer) => answer.url().includes("/console/") && answer.status() === 404 && faults.push(`${answer.url()} is missing`));
    await page.goto(url);
    await use(page, faults);
  } finally {
    await browser.close();
  }
};
