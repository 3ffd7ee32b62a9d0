// The quarantine and the dead letters: their causes, and the entries of each.

import { ask, latest, repeat } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { causeDetails } from "./held-details.js";
import { blockedKeys } from "./held-keys.js";
import { Pages } from "./pages.js";
import { badge, bringIntoSight, choices, empty, heading, notice, revealChoice, searchField } from "./parts.js";

/** @typedef {import("./held-details.js").Cause} Cause */
/** @typedef {import("./api.js").Page<Cause> & {held: number, reasons: Record<string, number>, complete: boolean, withheld: boolean, readAt: string}} Causes */
/** @typedef {{list: string, title: string, tone: string, nouns: [string, string], none: [string, string]}} Shelf */

/** Reading a large topic takes long. */
const SECONDS = 120;

/** @param {import("./main.js").Visit} visit */
export function quarantine(visit) {
  /** @type {[string, string]} */
  const none = ["Nothing is held", "What is not understood would wait here, and flow on once a signed change explains it."];
  held(visit, { list: "quarantine", title: "Quarantine", tone: "warn", nouns: ["held event", "held events"], none });
}

/** @param {import("./main.js").Visit} visit */
export function deadLetters(visit) {
  /** @type {[string, string]} */
  const none = ["No dead letters", "What is broken, or refused for good, would wait here for a redrive."];
  held(visit, { list: "dead-letters", title: "Dead letters", tone: "bad", nouns: ["dead letter", "dead letters"], none });
}

/**
 * @param {import("./main.js").Visit} visit
 * @param {Shelf} shelf
 */
function held({ root, place, status, signal, isReachable, onStatus }, { list, title, tone, nouns, none }) {
  if (!status.routing) {
    fill(root, heading(title, null), h("div", { class: "card" }, empty("This instance reads no Kafka", "Open the console of a running router.")));
    return;
  }
  const [lead, body] = [h("span"), h("div", { class: "stack" })];
  const [causePages, entryPages, keyPages] = [new Pages(place, "causes", 50), new Pages(place, "entries", 20), new Pages(place, "keys", 5)];
  /** @type {{causes: Causes, keys?: import("./held-keys.js").Keys, cause?: Cause, entries?: import("./api.js").Page<import("./held-details.js").Entry>} | undefined} */
  let shown;
  let failure = "";
  /** Whether the cause that the reader had chosen has lost all its entries. */
  let isGone = false;

  const load = latest(
    signal,
    async (signal) => {
      const filter = { q: place.get("q"), reason: place.get("reason"), trigger: place.get("trigger") };
      const get = (/** @type {string} */ path, /** @type {object} */ query) => ask(path, { ...query }, { signal, seconds: SECONDS });
      /** @type {Causes} */
      const causes = await get(`${list}/causes`, { ...filter, ...causePages.query() });
      const wanted = place.get("cause");
      // It may be on another page.
      const elsewhere = async () => (wanted ? (await get(`${list}/causes`, { ...filter, cause: wanted })).items[0] : undefined);
      /** @type {Cause | undefined} */
      const cause = causes.items.find(({ cause }) => cause === wanted) ?? (await elsewhere()) ?? causes.items[0];
      if (cause?.cause !== wanted) place.set({ cause: cause?.cause, entries: "", entry: "" });
      isGone ||= Boolean(wanted) && cause?.cause !== wanted;
      const entries = cause && (await get(list, { cause: cause.cause, ...entryPages.query() }));
      const hasFollowers = list === "quarantine" && "earlier_event_held" in causes.reasons;
      const keys = hasFollowers ? await get(`${list}/keys`, { q: filter.q, ...keyPages.query() }) : undefined;
      [shown, failure] = [{ causes, keys, cause, entries }, ""];
      draw();
    },
    (cause) => {
      failure = cause;
      draw();
    },
  );

  /** @param {Record<string, string>} changes */
  function narrow(changes) {
    place.set({ ...changes, keys: "", causes: "", cause: "", entries: "", entry: "" });
    isGone = false;
    load();
  }

  /** @param {string} cause */
  function choose(cause) {
    place.set({ cause, entries: "", entry: "" });
    isGone = false;
    if (shown) shown = { causes: shown.causes, keys: shown.keys, cause: shown.causes.items.find((one) => one.cause === cause) };
    draw();
    body.querySelectorAll(".detail").forEach(bringIntoSight);
    load();
  }

  function draw() {
    const age = shown ? ` What is shown is old: it is from ${moment(shown.causes.readAt)}.` : "";
    const trouble = failure && (isReachable() || !shown) && notice("bad", failure, age);
    const isWaiting = list === "quarantine" && status.partitions.some(({ state }) => state !== "running");
    const waiting = isWaiting && notice("warn", "More events wait on their input partitions, and are not counted here. ", h("a", { href: "#flow?show=partitions" }, "See the partitions"));
    if (!shown) return redraw(body, trouble || h("div", { class: "card" }, empty("Reading the topic…")));
    const { held, reasons, readAt } = shown.causes;
    redraw(lead, `${counted(held, ...nouns)} in the whole group, as of ${moment(readAt)}.`);
    const codes = [...new Set([...Object.keys(reasons), place.get("reason")])].filter(Boolean);
    redraw(reason, h("option", { value: "" }, "All reasons"), codes.map((code) => h("option", { value: code, "data-key": code }, `${code} (${count(reasons[code] ?? 0)})`)));
    reason.value = place.get("reason");
    const ofTrigger = place.get("trigger") && h("div", { class: "line", "data-key": "trigger" }, `Only those of the trigger ${place.get("trigger")}.`, h("button", { onclick: () => narrow({ trigger: "" }) }, "Show all"));
    const keys = shown.keys?.blockedKeys ? blockedKeys(shown.keys, keyPages.controls(shown.keys, load)) : null;
    redraw(body, trouble, waiting, ofTrigger, h("div", { class: trouble ? "stack old" : "stack", "data-key": "content" }, keys, content(shown)));
    revealChoice(body);
  }

  /** @param {NonNullable<typeof shown>} shown */
  function content({ causes, cause, entries }) {
    if (!causes.total) {
      const asked = [place.get("reason") && `the reason ${place.get("reason")}`, place.get("trigger") && `the trigger ${place.get("trigger")}`, place.get("q") && `the words “${place.get("q")}”`];
      const filter = asked.filter(Boolean).join(" and ");
      return h("div", { class: "card" }, filter ? empty(`No ${nouns[1]} with ${filter}`, `There are ${count(causes.held)} in all.`) : empty(...none));
    }
    const rows = causes.items.map((one) => ({
      key: one.cause,
      title: one.type ?? "(no type)",
      note: `${one.reason} · ${one.trigger ? `trigger ${one.trigger}` : one.topic}`,
      mark: badge(count(one.count), tone),
    }));
    const more = !causes.complete && h("p", { class: "note" }, "These are the largest causes. A search reaches the others.");
    const chooseEntry = (/** @type {string} */ entry) => {
      place.set({ entry });
      draw();
    };
    const entryList = entries && { page: entries, chosen: place.get("entry"), choose: chooseEntry, controls: entryPages.controls(entries, load) };
    const gone = isGone && notice("good", "The cause that was chosen has no entries any more.");
    return h(
      "div",
      { class: "master", "data-key": "causes" },
      h("div", { class: "card flush" }, choices("Causes", rows, cause?.cause, choose), causePages.controls(causes, () => (place.set({ cause: "" }), load())), more),
      h("div", { class: "card stack detail", "data-key": cause?.cause }, gone, cause && causeDetails(cause, tone, entryList, causes.withheld)),
    );
  }

  /** @type {HTMLSelectElement} */
  const reason = h("select", { "aria-label": "Reason", onchange: () => narrow({ reason: reason.value }) }, h("option", { value: "" }, "All reasons"));
  fill(root, heading(title, lead, searchField("Search by type, topic or reason", place, () => narrow({})), reason), body);
  draw();
  onStatus(draw);
  repeat(signal, 3, load);
}
