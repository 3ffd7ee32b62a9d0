// Each authority's snapshot, signers and expiry, and what of it stands refused.

import { ask, latest, repeat } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { count, counted, fromNow, moment } from "./format.js";
import { SEVERITY_TONES } from "./health.js";
import { Pages, paged } from "./pages.js";
import { badge, code, empty, facts, heading, notice, prose, table } from "./parts.js";
import { probationPart } from "./probation.js";

/** @typedef {{file: string, source: string, reason: string, detail: string, inForce: string}} Refused */
/**
 * @typedef {object} Authority
 * @property {string} id
 * @property {string} state
 * @property {string[]} signingKeys
 * @property {number} threshold
 * @property {string[]} revocationKeys
 * @property {{defines: string[], mapsTo: string[], types: string[], topics: string[]}} scope
 * @property {{snapshot: string, sequence: number, digest: string, createdAt: string, expiresAt: string} | null} manifest
 * @property {string[]} signers
 * @property {Record<string, number>} records
 * @property {boolean} needsRevocations
 * @property {string | null} revokedBecause
 * @property {Refused[]} refused
 * @property {{createdAt: string | null, withinSeconds: number, staleBecause: string | null} | null} heartbeat
 * @property {import("./probation.js").Probation | null} probation
 * @property {{sequence: number, expiresAt: string, signers: string[], count: number, revoked: {id: string, reason: string}[]} | null} revocations
 */
/** @typedef {import("./main.js").Visit} Visit */

/** @param {Visit} visit */
export function trust(visit) {
  const { root, place, status, signal } = visit;
  const [cards, pages] = [h("div", { class: "stack" }), new Pages(place, "authorities", 20)];
  /** @type {import("./api.js").Page<Authority> & {configRefused: string | null} | undefined} */
  let page;
  let failure = "";

  function draw() {
    const trouble = failure && (visit.isReachable() || !page) && notice("bad", failure, page && " What is shown is old.");
    const config = page?.configRefused && notice("warn", prose(`An edit of the config is refused: ${page.configRefused}. The authorities below are those of the config that last loaded.`));
    const warnings = paged(place, "warnings", status.warnings, draw);
    const none = page?.total === 0 && h("div", { class: "card" }, empty("The config names no authority"));
    const all = h("div", { class: `stack ${trouble ? "old" : ""}`, "data-key": "cards" }, none, page?.items.map((authority) => card(authority, visit, draw)));
    redraw(cards, trouble, config, warnings.rows.map((warning) => notice("warn", prose(warning))), warnings.controls, all, page && pages.controls(page, load));
  }

  const load = latest(
    signal,
    async (signal) => {
      [page, failure] = [await ask("authorities", pages.query(), { signal }), ""];
      draw();
    },
    (cause) => {
      failure = cause;
      draw();
    },
  );
  fill(root, heading("Trust", "What this instance has verified, and how far it believes each authority."), cards);
  visit.onStatus(draw);
  repeat(signal, 2, load);
}

/** @param {string[]} texts */
function codes(texts) {
  return texts.length ? texts.map((text) => h("div", {}, code(text))) : "nothing";
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} states
 * @param {(import("./dom.js").Child | import("./dom.js").Child[])[]} content
 */
function part(title, states, ...content) {
  return h("section", { class: "stack", "aria-label": title }, h("div", { class: "line" }, h("h3", {}, title), states), ...content);
}

/** @param {Refused} refused */
function refusal({ file, source, reason, detail, inForce }) {
  const title = h("strong", {}, `The published ${file === "revocations" ? "list" : file} is refused as ${reason}: `);
  return notice(file === "delta" ? "plain" : "warn", title, prose(`${detail}. It is at \`${source}\`. ${inForce}`));
}

/**
 * @param {Authority} authority
 * @param {Visit} visit
 * @param {() => unknown} draw
 */
function card(authority, { status, place }, draw) {
  const { id, state, scope, manifest, signers, records, revocations, signingKeys, revocationKeys, heartbeat } = authority;
  /** The states of a file: how long it lasts, in the tone of the instance's own account, and whether its successor is refused. */
  const states = (/** @type {string} */ file, /** @type {string} */ expiresAt) => {
    const hasExpired = Date.parse(expiresAt) <= Date.parse(status.now);
    const problem = status.problems.find(({ code, subject }) => subject === id && code.startsWith(`${file}_expir`));
    const isRefused = authority.refused.some((refused) => refused.file === file);
    const tone = problem ? SEVERITY_TONES[problem.severity] : hasExpired ? "bad" : isRefused ? "plain" : "good";
    return [isRefused && badge("published file refused", "warn"), badge(`${hasExpired ? "expired" : "expires"} ${fromNow(expiresAt, status.now)}`, tone)];
  };
  const refusals = (/** @type {string[]} */ ...files) => authority.refused.filter(({ file }) => files.includes(file)).map(refusal);
  const isListUnverified = authority.needsRevocations && !revocations;

  const snapshot = manifest
    ? part("Snapshot", state === "revoked" ? [badge("revoked", "bad")] : states("snapshot", manifest.expiresAt), refusals("snapshot", "delta"), facts([
        ["Revoked", state === "revoked" && `As a whole, so none of its records has force. ${authority.revokedBecause}`],
        ["Name", `${manifest.snapshot} (sequence ${manifest.sequence})`],
        ["Digest", code(manifest.digest)],
        ["Signed by", codes(signers)],
        ["Signed at", moment(manifest.createdAt)],
        ["Expires at", moment(manifest.expiresAt)],
      ]))
    : part("Snapshot", [badge("not in force", "bad")], refusals("snapshot", "delta"), h("p", {}, `Nothing of this authority routes until ${isListUnverified ? "its snapshot and its revocation list are" : "its snapshot is"} verified.`));
  const list = revocations
    ? part("Revocation list", states("revocations", revocations.expiresAt), refusals("revocations"), facts([
        ["Sequence", String(revocations.sequence)],
        ["Entries", count(revocations.count)],
        ["Signed by", codes(revocations.signers)],
        ["Expires at", moment(revocations.expiresAt)],
      ]))
    : isListUnverified
      ? part("Revocation list", [badge("unverified", "bad")], refusals("revocations"), h("p", {}, "The config names a list, and no copy of it is verified."))
      : part("Revocation list", [badge("none")], h("p", { class: "muted" }, "The config names no list. Destructive routes need one."));
  const pulse = heartbeat && part("Heartbeat", [heartbeat.staleBecause ? badge("stale", "bad") : badge("fresh", "good")], refusals("heartbeat"), facts([
    ["Stale", heartbeat.staleBecause !== null && prose(`Only read-only routes are served, as ${heartbeat.staleBecause}.`)],
    ["Signed at", heartbeat.createdAt !== null && moment(heartbeat.createdAt)],
    ["Lasts", counted(heartbeat.withinSeconds, "second")],
  ]));
  const belief = part("Believed in", [], facts([
    ["Defines", codes(scope.defines)],
    ["Maps to", codes(scope.mapsTo)],
    ["Event types", codes(scope.types)],
    ["Topics", codes(scope.topics)],
    ["Signing keys", codes(signingKeys)],
    ["Threshold", `${authority.threshold} of ${counted(signingKeys.length, "signing key")}`],
    ["Revocation keys", revocationKeys.length > 0 && codes(revocationKeys)],
  ]));
  const sizes = Object.entries(records).filter(([, size]) => size > 0);
  const inWords = sizes.map(([name, size]) => counted(size, name === "capabilities" ? "capability" : name.slice(0, -1), name));
  const revoked = paged(place, `revoked ${id}`, revocations?.revoked ?? [], draw);
  const caption = revocations && revocations.count > revocations.revoked.length ? `Revoked (the first ${count(revocations.revoked.length)})` : "Revoked";
  return h(
    "article",
    { class: "card stack", "data-key": id },
    h("div", { class: "line spread" }, h("h2", {}, id), h("span", { class: "muted" }, inWords.join(" · "))),
    authority.probation && probationPart(id, authority.probation, { status, place }, draw),
    h("div", { class: "thirds" }, snapshot, list, belief, pulse),
    revoked.rows.length > 0 && table("Revoked", [caption, "Reason"], revoked.rows.map((entry) => [code(entry.id), entry.reason])),
    revoked.controls,
  );
}
