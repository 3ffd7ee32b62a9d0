// One cause: why its events are held, the steps that mend it, its entries and a sample.

import { h } from "./dom.js";
import { TONES, counted, moment, recordText } from "./format.js";
import { badge, choices, code, facts, notice, prose } from "./parts.js";
import { address } from "./place.js";
import { needsFullRole } from "./session.js";

/** @typedef {{behind?: {origin: string | null, reason: string | null}, followers?: {count: number, since: string}, conflictsWith?: string}} Standing */
/** @typedef {Standing & {entry: string, origin: string, detail: string, id: string | null, owes: string[], trigger?: string, heldAt: string}} Summary */
/**
 * @typedef {object} Sample
 * @property {import("./api.js").KafkaRecord | null} sample
 * @property {string} [data]
 * @property {{outcome: string, reason: string | null, detail: string} | null} now
 * @property {string | null} leftAlone
 * @property {string | null} remedy
 * @property {{text: string, command: string | null}[]} steps
 * @property {Record<string, string>} placeholders
 */
/**
 * A dead letter comes with its sample, and a held event without.
 * @typedef {Summary & Partial<Sample>} Entry
 */
/** @typedef {Sample & {cause: string, reason: string, type: string | null, topic: string, trigger: string | null, count: number, oldest: string, newest: string, first: Summary}} Cause */
/** @typedef {{page: import("./api.js").Page<Entry>, chosen: string, choose: (entry: string) => void, controls: import("./dom.js").Child}} EntryList */

/** One event may have a dead letter for each route that has refused it. */
const keyOf = (/** @type {Summary} */ { entry, owes }) => [entry.slice(0, 16), ...owes].join(" ");

/**
 * @param {Cause} cause
 * @param {string} tone
 * @param {EntryList | undefined} entries
 * @param {boolean} withheld whether the reader's token may see no sample
 */
export function causeDetails(cause, tone, entries, withheld) {
  const { reason, type, topic, trigger, count, oldest, newest, remedy, steps, placeholders } = cause;
  const sample = { ...cause.first, sample: cause.sample, data: cause.data, now: cause.now, leftAlone: cause.leftAlone };
  const listed = entries?.page.items ?? [];
  const found = listed.find((entry) => keyOf(entry) === entries?.chosen) ?? listed.find((entry) => keyOf(entry) === keyOf(sample)) ?? listed[0];
  /** @type {Entry} */
  const entry = found && keyOf(found) !== keyOf(sample) ? found : { ...sample, ...found };
  const rows = listed.map((one) => ({ key: keyOf(one), title: one.id ?? "(no id)", note: `${one.origin} · ${moment(one.heldAt)}` }));
  const meanings = Object.entries(placeholders).map(([name, meaning]) => h("p", { class: "muted" }, h("mark", {}, name), ` is ${meaning}.`));
  const step = (/** @type {Sample["steps"][0]} */ { text, command }) => h("li", { "data-key": text }, prose(text), command && commandLine(command));
  return [
    h("div", { class: "line" }, h("h2", {}, type ?? "(no type)"), badge(reason, tone)),
    ...why(sample, reason, remedy),
    count > 1 && h("p", { class: "muted", "data-key": "sample" }, `That is said of the event at ${sample.origin}. The others may differ.`),
    facts([
      ["Entries", counted(count, "entry", "entries")],
      ["Input topic", code(topic)],
      ["Trigger", trigger],
      ["Held", oldest === newest ? moment(oldest) : `from ${moment(oldest)} to ${moment(newest)}`],
    ]),
    h("h3", {}, "How to mend it"),
    remedy && h("p", { "data-key": "remedy" }, prose(remedy)),
    h("ol", { class: "mending" }, steps.map(step)),
    h("div", { "data-key": "placeholders" }, h("p", { class: "muted" }, "Run the commands in the config's folder."), meanings),
    h("h3", {}, "Entries"),
    entries && h("div", { class: "card flush", "data-key": "entries" }, choices("Entries", rows, keyOf(entry), entries.choose), entries.controls),
    h("section", { class: "stack entry", "data-key": keyOf(entry) }, entryDetails(entry, reason, entry.detail !== sample.detail, withheld)),
  ];
}

/**
 * What holds an entry now. Its own detail is as old as its last release or redrive.
 * @param {Entry} entry
 * @param {string} reason
 * @param {string | null} [remedy] is left out, where it is told apart
 */
function why({ detail, now, leftAlone, behind, conflictsWith }, reason, remedy) {
  const brief = (/** @type {string} */ text) => prose(remedy && text.endsWith(remedy) ? text.slice(0, -remedy.length) : text);
  const then = h("p", { class: "muted" }, "When it was held: ", prose(detail));
  if (behind?.origin === null && now?.reason === reason) return [notice("cause good", h("strong", {}, "Its first event has left. "), "It follows in its turn."), then];
  if (leftAlone && !conflictsWith) return [notice("cause warn", h("strong", {}, "It is left alone, "), prose(`as ${leftAlone}.`)), then];
  if (!now || now.reason === reason) return [h("p", { class: "cause" }, brief(now?.detail ?? detail))];
  const verdict = h("strong", {}, `Decided now, it would be ${now.outcome}${now.reason ? ` as ${now.reason}` : ""}. `);
  return [notice(`cause ${TONES[now.outcome]}`, verdict, brief(now.detail)), then];
}

/**
 * @param {Entry} entry
 * @param {string} reason
 * @param {boolean} hasOwnCause
 * @param {boolean} withheld
 */
function entryDetails(entry, reason, hasOwnCause, withheld) {
  const { origin, id, heldAt, owes, trigger, sample, data, steps, behind, followers, conflictsWith } = entry;
  // A trigger's entry has the routed copy, which the router never decides.
  const href = sample && !trigger && address("explain", { event: JSON.stringify(sample, null, 2) });
  const command = (/** @type {string} */ verb) => `semroute quarantine ${verb} ${entry.entry.slice(0, 16).replace(/[^0-9a-f]/g, "")}`;
  const own = steps?.at(-1)?.command ?? command("show");
  const firstReason = behind?.reason && [", held as ", h("a", { href: address("quarantine", { reason: behind.reason }) }, behind.reason)];
  const lacking = sample === null ? "Its record is too large to show here, or has just left the topic." : `${conflictsWith ? "The first" : "The"} command prints its record.`;
  const instead = withheld ? needsFullRole("Samples need another token.") : h("p", { class: "muted" }, lacking);
  return [
    h("div", { class: "line spread" }, h("h3", {}, "This entry"), href && h("a", { href }, "Explain it")),
    ...(hasOwnCause ? why(entry, reason) : []),
    facts([
      ["Entry id", code(entry.entry)],
      ["Origin", code(origin)],
      ["Event id", id && code(id)],
      ["Held at", moment(heldAt)],
      ["Waits behind", behind && (behind.origin ? h("span", {}, code(behind.origin), firstReason) : "an event that has left")],
      ["Blocks", followers && `${counted(followers.count, "follower")}, since ${moment(followers.since)}`],
      ["Conflicts with", conflictsWith && code(conflictsWith)],
      ["Owed to", trigger ? `the trigger ${trigger}` : owes.join(", ") || "every route that takes it"],
    ]),
    commandLine(own),
    conflictsWith && h("div", { "data-key": "ending" }, h("p", {}, "Route it after all, or discard it:"), ["release", "discard"].map(command).map(commandLine)),
    sample ? h("pre", { tabindex: 0 }, recordText(data ? { ...sample, payload: data, payload_base64: undefined } : sample)) : instead,
  ];
}

/** @param {string} text */
function commandLine(text) {
  const onclick = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget: button }) => {
    button.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed");
  };
  const word = (/** @type {string} */ whole) => h("span", {}, whole.split(/(<[A-Z_]+>)/).map((part, place) => (place % 2 ? h("mark", {}, part) : part)));
  const marked = text.split(" ").flatMap((whole, place) => [place > 0 && " ", word(whole)]);
  // Browsers give a page the clipboard only over HTTPS or on loopback.
  return h("div", { class: "command", "data-key": text }, h("code", {}, marked), isSecureContext && h("button", { "aria-label": `Copy ${text}`, onclick }, "Copy"));
}
