// Drives the console in headless Chromium. Usage: console.cjs SCENARIO URL [TEXT]
// With SEMROUTE_TEST_SCREENSHOTS set to a folder, it saves each view there, in light and in dark.

const assert = require("node:assert/strict");
const { withPage } = require("./chromium.cjs");

const [scenario, url, given] = process.argv.slice(2);

async function shoot(page, name) {
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert(overflow <= 0, `${name} is ${overflow} pixels too wide`);
  assert.equal(await page.locator("main :is(img, script, b, iframe)").count(), 0, `text became markup in ${name}`);
  assert.deepEqual(await page.locator("#problems .problem, main .notice.bad").allInnerTexts(), []);
  const folder = process.env.SEMROUTE_TEST_SCREENSHOTS;
  for (const colorScheme of folder ? ["dark", "light"] : []) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${folder}/${scenario}-${name}-${colorScheme}.png`, fullPage: true });
  }
}

/** Goes to an element by Tab, and within a list by the arrow keys, and presses Enter. */
async function byKeyboard(page, target) {
  await target.waitFor();
  const nextKey = (element) => {
    const focused = document.activeElement;
    if (element === focused) return "Enter";
    if (!element.closest("ul")?.contains(focused)) return "Tab";
    return focused.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING ? "ArrowDown" : "ArrowUp";
  };
  for (let presses = 0, key = ""; key !== "Enter"; presses += 1) {
    assert(presses < 100, `the keyboard cannot reach ${target}`);
    key = await target.evaluate(nextKey);
    await page.keyboard.press(key);
  }
}

const open = (page, view) => byKeyboard(page, page.getByRole("navigation").getByRole("link", { name: view }));
const see = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const keys = (page, selector) => page.locator(selector).evaluateAll((all) => all.map((one) => one.dataset.key).sort());
const flowAnswers = async (page, count) => {
  for (let answer = 0; answer < count; answer += 1) await page.waitForResponse(/v1\/flow/);
};
const isOnScreen = (target) => target.evaluate((element) => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return left >= 0 && right <= innerWidth && top >= 0 && bottom <= innerHeight;
});

/** Headless Chromium hides no tab, so the page is told that it is hidden. */
const setHidden = (page, value) => page.evaluate((value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
  return [...document.querySelectorAll(".figures strong, [data-key=routed] strong")].map((rate) => rate.textContent);
}, value);

async function flowOfTheDemo(page) {
  const declaring = page.locator("li", { hasText: "any type" });
  await declaring.locator(".node:not(.still)").waitFor();
  await declaring.hover();
  await see(page, "li.dim", "retained");
  const archived = "concept urn:example:concept:event/conversation-archived";
  const mapping = await declaring.getAttribute("data-key");
  assert.deepEqual(await keys(page, ".picture:has(.dim) li:not(.dim)"), [archived, mapping, "route archive-stats", "route archived"]);
  const moving = await keys(page, ".picture:has(.dim) g:has(.pulse)");
  assert(moving.every((line) => line.includes(archived) && !/retained|restored/.test(line)), moving.join());
  // Vendor A's close match has gone to one of its concept's two routes.
  await page.locator("li", { hasText: "vendorA.thread.hidden" }).hover();
  await page.locator("li.dim[data-key='route archived']").waitFor();
  assert.deepEqual(await keys(page, "li[data-key^=route]:not(.dim)"), ["route archive-stats"]);
  const totals = await page.locator(".picture li").evaluateAll((all) => Object.fromEntries(all.map((one) => [one.dataset.key.replace(/.*#/, ""), Number(one.querySelector(".figures small").textContent)])));
  const feeding = ["a-archived", "a-hidden", "a-stowed", "b-archived", mapping.replace(/.*#/, "")];
  assert.equal(totals[archived], feeding.reduce((sum, id) => sum + totals[id], 0));

  await page.locator("li[data-key='route archived'] strong").first().selectText();
  await flowAnswers(page, 2);
  assert.equal(await page.evaluate(() => String(getSelection())), "archived");

  await setHidden(page, true);
  await page.waitForTimeout(2500);
  assert.deepEqual([...new Set(await setHidden(page, false))], ["…"]);
  await see(page, "[data-key=routed] strong", "/s");

  const found = { "conversations.restored": ["route restored"], "msg:event/conversation-retained": ["route retained"], "archive-stats": ["route archive-stats"] };
  for (const [words, routes] of Object.entries(found)) {
    await page.getByRole("searchbox").fill(words);
    const ratesOnceFound = (routes) =>
      [...document.querySelectorAll("li[data-key^=route]")].map((one) => one.dataset.key).join() === routes &&
      [...document.querySelectorAll("li[data-key^=mapping] .figures strong")].map((rate) => rate.textContent);
    assert.deepEqual([...new Set(await (await page.waitForFunction(ratesOnceFound, routes.join())).jsonValue())], ["…"]);
  }
  await page.reload();
  assert.equal(await page.getByRole("searchbox").inputValue(), "archive-stats");
  await page.getByRole("searchbox").fill("");
  await see(page, ".node", "conversation retained");

  await page.locator("[data-key=ignored]").click();
  await see(page, ".panel", "has ignored no event");
  await page.locator("[data-key=routed]").click();
  await see(page, ".panel td", "stats.archived");
  await page.locator("[data-key=routed]").click();

  await page.locator(`li[data-key='${archived}']`).hover();
  await page.mouse.down();
  await flowAnswers(page, 2);
  await page.mouse.up();
  await see(page, ".detail h2", "conversation archived");
}

const scenarios = {
  /** `markup` is in the type and the data of an event in quarantine. */
  async demo(page, markup) {
    await see(page, ".heading", "this one instance");
    await see(page, ".node:not(.still)", "conversation archived");
    await see(page, ".node", "semantic_mapping_missing");
    if (process.env.SEMROUTE_TEST_SCREENSHOTS) await page.waitForTimeout(30_000);
    await shoot(page, "flow");
    await flowOfTheDemo(page);

    await open(page, "Dead letters");
    await see(page, ".detail .cause", "/threadId");
    await shoot(page, "dead-letters");

    await open(page, "Quarantine");
    await byKeyboard(page, page.locator("[aria-label=Causes] button", { hasText: markup }));
    await see(page, ".detail h2", markup);
    await see(page, ".detail pre", `"note": "${markup}"`);
    await see(page, ".command", "semroute discover --held --type=<TYPE>");
    await shoot(page, "quarantine");

    await byKeyboard(page, page.getByRole("link", { name: "Explain it" }));
    await see(page, ".decision h2", "quarantined");
    await see(page, ".steps", markup);
    await shoot(page, "explain-held");
    await page.locator("textarea").fill("{");
    await page.keyboard.press("Control+Enter");
    await see(page, ".empty", "Nothing was decided");
    const event = { specversion: "1.0", id: "1", source: "/a", type: "vendorA.thread.archived", data: { threadId: markup } };
    await page.locator("textarea").fill(JSON.stringify(event, null, 2));
    await page.keyboard.press("Control+Enter");
    await see(page, ".decision h2", "routed");
    await byKeyboard(page, page.locator("summary").first());
    await see(page, "details[open] pre", markup);
    await shoot(page, "explain");

    await byKeyboard(page, page.locator(".decision a"));
    await see(page, ".detail td", "conversación archivada");
    await see(page, ".detail td", "vendorA.thread.archived");
    await shoot(page, "concepts");
    await page.keyboard.press("/");
    await page.keyboard.type("put this chat away");
    await see(page, ".note", "only alike");
    await page.getByRole("searchbox").fill("zzzz");
    await see(page, ".detail", "No concept is chosen");

    await open(page, "Trust");
    await see(page, ".badge", "expires in");
    await see(page, ".facts", /sha256:[0-9a-f]{64}/);
    await shoot(page, "trust");

    await page.setViewportSize({ width: 360, height: 640 });
    for (const link of await page.locator("nav a").all()) assert(await isOnScreen(link), `${await link.innerText()} is cut off`);
    const parts = { Flow: ".node", Quarantine: ".entry", "Dead letters": ".entry", Concepts: ".detail h2", Trust: ".facts", Explain: ".decision" };
    for (const [view, part] of Object.entries(parts)) {
      await open(page, view);
      await see(page, part);
      await shoot(page, `narrow-${view.toLowerCase()}`);
    }
    await page.getByRole("button", { name: "Explain" }).click();
    assert(await isOnScreen(page.locator(".decision h2")), "the verdict is off screen");
  },

  /** The example's policy with no router. Its topics' names start with `prefix`. */
  async policy(page, prefix) {
    await see(page, ".node strong", /^vendorC\.shelved\.\*$/);

    await open(page, "Explain");
    const declared = { specversion: "1.0", id: "1", source: "/test", type: "x", semantictype: "urn:example:concept:event/conversation-archived", data: { conversationId: "c" } };
    const [topic, button] = [page.getByLabel("Input topic"), page.getByRole("button", { name: "Explain" })];
    await page.locator("textarea").fill(JSON.stringify(declared));
    await topic.fill(`${prefix}.corp.records`);
    await button.click();
    await see(page, ".decision h2", "routed");
    const marks = await page.locator(".steps li", { hasText: "Route" }).locator(".mark").evaluateAll((all) => all.map((one) => one.ariaLabel));
    assert.deepEqual(marks, ["passed", "passed", "skipped"]);
    assert.equal(await page.locator("main .notice:visible").count(), 0);
    await page.locator(".decision a").click();
    await see(page, ".detail h2", "conversation archived");
    await page.goBack();
    await see(page, ".decision h2", "routed");
    assert.equal(await topic.inputValue(), `${prefix}.corp.records`);

    await topic.fill("corp.record");
    await see(page, ".notice", "has been edited since");
    let answer;
    const held = new Promise((resolve) => (answer = resolve));
    await page.route(/v1\/explain/, (route) => held.then(() => route.continue()));
    await button.click();
    await see(page, ".results", "Deciding");
    assert.equal(await page.locator(".decision").count(), 0);
    answer();
    await see(page, ".decision h2", "quarantined");
    await see(page, ".notice", "corp.record is no input");

    await open(page, "Concepts");
    const agree = async (title) => {
      await see(page, ".detail h2", title);
      assert.deepEqual(await page.locator(".choices [aria-current] strong").allInnerTexts(), [title]);
    };
    await agree("conversation archived");
    await page.getByRole("searchbox").fill("conversation re");
    await agree("conversation archived");
    await page.getByRole("searchbox").fill("retained");
    await agree("conversation retained");
    await page.reload();
    await agree("conversation retained");
    assert.equal(await page.locator(".choices li").count(), 1);
    await page.getByRole("searchbox").fill("");
    await page.route(/v1\/concepts\//, (route) => route.abort());
    await page.locator(".choices button", { hasText: "conversation deleted" }).click();
    await see(page, ".detail", "msg:event/conversation-deleted cannot be shown");
    await page.unrouteAll();
    await agree("conversation deleted");
  },

  /** A catalog of 1,000 mappings with `markup` in its texts, behind a token. */
  async large(page, markup) {
    const token = page.getByLabel("Token", { exact: true });
    await token.fill("wrong");
    await page.keyboard.press("Enter");
    await see(page, "#login-refused");
    await token.fill("open-sesame");
    await page.keyboard.press("Enter");

    await see(page, ".node", "993 more mappings");
    await see(page, ".node", "vendor9.thing999.changed");
    const boxes = await page.locator(".node").evaluateAll((nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON()));
    assert(boxes.length < 40, `${boxes.length} nodes`);
    const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert(!boxes.some((a) => boxes.some((b) => overlap(a, b))), "nodes overlap");
    await shoot(page, "flow");
    await page.getByRole("searchbox").fill("thing742.");
    await page.locator(".node", { hasText: "more mappings" }).waitFor({ state: "detached" });
    await byKeyboard(page, page.locator("a.node", { hasText: "vendor2.thing742.changed" }));

    await see(page, ".detail h2", markup);
    await see(page, ".definition", markup);
    await see(page, ".detail h3", "Fed by 4 mappings");
    await page.locator(".choices button").first().focus();
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").innerText(), "Previous", "one press of Tab passes the list");
    await byKeyboard(page, page.getByRole("button", { name: "Next" }));
    await see(page, ".pages", "51–100 of 250");
    await page.reload();
    await see(page, ".pages", "51–100 of 250");
    await shoot(page, "concepts");
    await open(page, "Trust");
    await see(page, ".card", "1,000 mappings");
  },
};

withPage(url, async (page, faults) => {
  await scenarios[scenario](page, given).catch(async (error) => faults.push(error.stack, await page.locator("body").innerText()));
  assert(!faults.length, faults.join("\n"));
});
