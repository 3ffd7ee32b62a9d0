// Paste an event, and see its decision step by step.

import { ask, latest } from "./api.js";
import { fill, h } from "./dom.js";
import { TONES, moment, recordText, shorten } from "./format.js";
import { paged } from "./pages.js";
import { badge, bringIntoSight, code, empty, facts, heading, notice, prose } from "./parts.js";
import { address } from "./place.js";
import { needsFullRole } from "./session.js";

/**
 * @typedef {object} Decision
 * @property {string} outcome
 * @property {string | null} reason
 * @property {string | null} detail
 * @property {string | null} concept
 * @property {string | null} mapping
 * @property {string | null} relation
 * @property {(import("./api.js").KafkaRecord & {route: string, typed?: {format: string}})[]} outputs
 * @property {{step: string, route?: string, ok: boolean, skipped?: boolean, detail: string}[]} steps
 */

const PLACEHOLDER = '{\n  "specversion": "1.0",\n  "id": "1",\n  "source": "/shop",\n  "type": "…",\n  "data": {}\n}';
/** Of an event that is kept in the address. Percent-encoding triples it, and browsers take about two million. */
const MAX_KEPT = 200_000;

/** @param {import("./main.js").Visit} visit */
export function explain({ root, place, status, signal, onStatus }) {
  const text = h("textarea", { id: "event", spellcheck: "false", placeholder: PLACEHOLDER, required: true });
  const topic = h("input", { list: "inputs", placeholder: status.inputs.length === 1 ? status.inputs[0] : "none", spellcheck: "false" });
  const results = h("div", { class: "stack results", "aria-live": "polite" });
  const say = (/** @type {string} */ title, /** @type {string | undefined} */ note) => fill(results, h("div", { class: "card" }, empty(title, note)));
  const remember = () => place.set({ topic: topic.value.trim(), event: text.value.length <= MAX_KEPT ? text.value : "" });
  const asked = () => JSON.stringify([topic.value.trim(), text.value]);
  // Trust expires and registries come back with no change of policy.
  const circumstances = () => JSON.stringify([status.startedAt, status.generation, status.problems.map(({ code }) => code)]);
  let [decided, decidedUnder, isAskedFor] = ["", "", true];

  const decide = latest(
    signal,
    async (signal) => {
      const question = asked();
      [decided, decidedUnder] = ["", circumstances()];
      say("Deciding…", undefined);
      /** @type {{decisions: Decision[], warnings: string[]}} */
      const { decisions, warnings } = await ask("explain", { topic: topic.value.trim() }, { body: text.value, signal, seconds: 60 });
      const at = h("p", { class: "muted" }, `Under the policy in force at ${moment(status.now)}.`);
      const draw = () => {
        const { rows, controls } = paged(place, "page", decisions, draw);
        const doubts = warnings.map((warning) => notice("warn", prose(`Take care: ${warning}.`)));
        fill(results, doubts, controls, rows.map((decision) => card(decision, status.prefixes)), at);
      };
      draw();
      decided = question;
      markIfEdited();
      if (isAskedFor) bringIntoSight(results);
    },
    (cause) => {
      say("Nothing was decided", cause);
      if (isAskedFor) bringIntoSight(results);
    },
  );

  const edited = notice("warn", "The event or its topic has been edited since. Explain it again.");
  function markIfEdited() {
    const isEdited = decided !== "" && decided !== asked();
    edited.hidden = !isEdited;
    results.classList.toggle("old", isEdited);
  }

  const form = h(
    "form",
    { class: "card stack" },
    h("label", { for: "event" }, "A CloudEvent, or a record as ", code("kcat -J"), " prints it"),
    text,
    h("datalist", { id: "inputs" }, status.inputs.map((value) => h("option", { value }))),
    h("div", { class: "submit" }, h("label", {}, "Input topic", topic), h("button", { class: "primary", title: "Ctrl+Enter" }, "Explain")),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    place.set({ page: "" });
    remember();
    isAskedFor = true;
    decide();
    markIfEdited();
  };
  onStatus(() => {
    if (decided !== asked() || decidedUnder === circumstances()) return;
    isAskedFor = false;
    decide();
  });
  form.oninput = markIfEdited;
  form.onchange = remember;
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  [text.value, topic.value] = [place.get("event"), place.get("topic")];
  markIfEdited();
  say("No event yet", "Paste one, or open a sample from the quarantine.");
  const lead = "The decision that the router would make now, under the policy in force. Nothing is written.";
  fill(root, heading("Explain", lead), h("div", { class: "halves" }, form, h("div", { class: "stack" }, edited, results)));
  if (text.value) decide();

  const checkRole = async (/** @type {AbortSignal} */ signal) => {
    const { role } = await ask("access", {}, { signal });
    if (role !== "full") fill(root, heading("Explain", lead), needsFullRole("Explain needs another token."));
  };
  // If that goes unanswered, the form stays, and a refusal shows when it is sent.
  latest(signal, checkRole, () => {})();
}

/**
 * @param {Decision} decision
 * @param {Record<string, string>} prefixes
 */
function card({ outcome, reason, detail, concept, mapping, relation, outputs, steps }, prefixes) {
  const step = (/** @type {Decision["steps"][0]} */ { step, route, ok, skipped, detail }) => {
    const failed = TONES[outcome] === "good" ? "plain" : TONES[outcome];
    const [tone, label, sign] = skipped ? ["plain", "skipped", "–"] : ok ? ["good", "passed", "✓"] : [failed, "not passed", "✕"];
    const words = h("div", {}, h("strong", {}, step), route && [" ", code(route)], skipped && [" ", badge("skips it")], h("p", {}, prose(detail)));
    return h("li", { class: tone }, h("span", { class: "mark", role: "img", "aria-label": label }, sign), words);
  };
  const output = (/** @type {Decision["outputs"][0]} */ record) =>
    h("details", {}, h("summary", {}, `${record.route} → `, code(record.topic), record.typed && ` in ${record.typed.format}, shown as JSON`), h("pre", { tabindex: 0 }, recordText(record)));
  return h(
    "article",
    { class: "card stack decision" },
    h("div", { class: "line" }, h("h2", { class: `tone-text ${TONES[outcome]}` }, outcome), reason && badge(reason, TONES[outcome])),
    detail && h("p", {}, prose(detail)),
    facts([
      ["Concept", concept && h("a", { href: address("concepts", { id: concept }) }, shorten(concept, prefixes))],
      ["Mapping", mapping && [code(mapping), " ", relation && badge(relation)]],
    ]),
    h("ol", { class: "steps" }, steps.map(step)),
    outputs.length > 0 && [h("h3", {}, "What would be written"), ...outputs.map(output)],
  );
}
