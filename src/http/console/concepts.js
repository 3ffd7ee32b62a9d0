// The list of concepts, beside the details of the chosen one.

import { Refusal, ask, latest, repeat } from "./api.js";
import { conceptDetails, inEnglish } from "./concept-details.js";
import { fill, h, redraw } from "./dom.js";
import { counted, shorten } from "./format.js";
import { Pages } from "./pages.js";
import { badge, bringIntoSight, choices, empty, heading, notice, revealChoice, searchField } from "./parts.js";

/** @typedef {{key: string, title: string, note: string, mark: Element, isEvent?: boolean}} Row */

const KINDS = ["event", "action", "entity", "state", "predicate", "effect", "risk", "property"];

/** @param {import("./main.js").Visit} visit */
export function concepts({ root, place, status, signal, isReachable }) {
  const [list, detail, lead] = [h("div", { class: "card flush" }), h("div", { class: "card detail" }), h("span", { "aria-live": "polite" })];
  const [pages, feedPages, idlePages] = [new Pages(place, "concepts", 50), new Pages(place, "mappings", 25), new Pages(place, "idle", 25)];
  /** @type {{rows: Row[], note?: string, page: import("./api.js").Page<unknown>} | undefined} */
  let found;
  /** Whether the list is another than that from which the concept was chosen. */
  let isNewList = false;
  let [listFailure, detailed] = ["", ""];

  /** The details are only ever those of the concept that the address names. */
  const showDetail = (/** @type {import("./dom.js").Child[]} */ content) => redraw(detail, h("div", { class: "stack", "data-key": place.get("id") }, content));

  const loadDetail = latest(
    signal,
    async (signal) => {
      const id = place.get("id");
      if (id !== detailed) showDetail([empty(id ? "Loading…" : "No concept is chosen")]);
      detailed = id;
      if (!id) return;
      try {
        const [concept, feeding, idle] = await Promise.all([
          ask(`concepts/${encodeURIComponent(id)}`, {}, { signal }),
          ask("mappings", { feeds: id, effective: "true", ...feedPages.query() }, { signal }),
          ask("mappings", { feeds: id, effective: "false", ...idlePages.query() }, { signal }),
        ]);
        // The address may have had a prefixed id.
        place.set({ id: (detailed = concept.id) });
        const mappings = [feedPages, idlePages].map((own, which) => ({ page: [feeding, idle][which], controls: own.controls([feeding, idle][which], loadDetail) }));
        showDetail(conceptDetails(concept, mappings[0], mappings[1], status.prefixes));
        drawList();
      } catch (error) {
        if (!(error instanceof Refusal && error.code.startsWith("semantic_"))) throw error;
        showDetail([empty("This concept is not in force", error.message)]);
      }
    },
    (cause) => {
      // Details that are there stay while the whole page is marked as old.
      if (isReachable() || detail.querySelector(".empty")) showDetail([empty(`${shorten(place.get("id"), status.prefixes)} cannot be shown`, cause)]);
    },
  );

  /** @param {string | undefined} id */
  function choose(id) {
    place.set({ id, mappings: "", idle: "" });
    drawList();
    loadDetail();
  }

  function drawList() {
    const onChoice = (/** @type {string} */ id) => {
      choose(id);
      bringIntoSight(detail);
    };
    const turn = () => {
      isNewList = true;
      loadList();
    };
    const shown = found && [found.note && h("p", { class: "note" }, found.note), choices("Concepts", found.rows, place.get("id"), onChoice), pages.controls(found.page, turn)];
    redraw(list, listFailure && notice("bad", listFailure), shown);
    revealChoice(list);
  }

  /**
   * @param {string} id
   * @param {string | null | undefined} label
   * @param {string} mark
   * @returns {Row}
   */
  function row(id, label, mark) {
    const short = shorten(id, status.prefixes);
    return { key: id, title: label ?? short, note: short, mark: badge(mark), isEvent: mark === "event" };
  }

  const loadList = latest(
    signal,
    async (signal) => {
      const [text, kind] = [place.get("q"), place.get("kind")];
      /** @type {import("./api.js").Page<import("./concept-details.js").Concept>} */
      const page = await ask("concepts", { q: text, kind, ...pages.query() }, { signal });
      let rows = page.items.map(({ id, labels, kind, status }) => row(id, inEnglish(labels), status === "stable" ? kind : status));
      let [note, isGuess] = [page.total ? undefined : "No concept has these words.", false];
      if (!page.total && /\D/.test(text)) {
        /** @type {{concept: string | null, candidates: {concept: string, label: string | null, score: number}[]}} */
        const { concept, candidates } = await ask("resolve", { text, kind, limit: 8 }, { signal });
        rows = concept ? [row(concept, null, "alias")] : candidates.map(({ concept, label, score }) => row(concept, label, score.toFixed(2)));
        [note, isGuess] = concept ? [undefined, false] : [`${note}${rows.length ? " These are only alike:" : ""}`, true];
      }
      [found, listFailure] = [{ rows, note, page }, ""];
      redraw(lead, `${counted(page.total, "concept")} ${text || kind ? "found" : "in force"}.`);
      const first = isGuess ? undefined : (text ? rows[0] : (rows.find(({ isEvent }) => isEvent) ?? rows[0]))?.key;
      const isStale = place.get("id") ? isNewList && !rows.some(({ key }) => key === place.get("id")) : first !== undefined;
      isNewList = false;
      if (isStale) choose(first);
      drawList();
    },
    (cause) => {
      // Rows that answer an earlier search would pass for this one's.
      if (isNewList) found = undefined;
      listFailure = isReachable() || !found ? cause : "";
      drawList();
    },
  );

  const search = () => {
    place.set({ kind: kinds.value });
    pages.reset();
    isNewList = true;
    loadList();
  };
  const kinds = h("select", { "aria-label": "Kind", onchange: search }, h("option", { value: "" }, "All kinds"), KINDS.map((name) => h("option", {}, name)));
  kinds.value = place.get("kind");
  showDetail([empty("No concept is chosen")]);
  fill(root, heading("Concepts", lead, searchField("Search, in any language", place, search), kinds), h("div", { class: "master" }, list, detail));
  repeat(signal, 4, () => Promise.all([loadList(), loadDetail()]));
}
