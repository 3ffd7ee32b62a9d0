// A browser that a test in another process drives. Usage: browser.cjs URL
// Each line in is `[ACTION, ARGUMENT…]`, and each line out `{"value"}` or `{"error"}`.

const readline = require("node:readline");
const { withPage } = require("./chromium.cjs");

withPage(process.argv[2], async (page, faults) => {
  const actions = {
    texts: (selector) => page.locator(selector).filter({ visible: true }).allInnerTexts(),
    click: (selector) => page.locator(selector).first().click(),
    fill: (selector, text) => page.locator(selector).fill(text),
    press: (key) => page.keyboard.press(key),
    open: (address) => page.evaluate((hash) => void (location.hash = hash), address),
    reload: () => page.reload().then(() => {}),
    screenshot: (path) => page.screenshot({ path, fullPage: true }).then(() => {}),
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [action, ...given] = JSON.parse(line);
    const answer = await actions[action](...given).then((value) => ({ value }), (error) => ({ error: error.message }));
    console.log(JSON.stringify(faults.length ? { error: faults.join("\n") } : answer));
  }
});
