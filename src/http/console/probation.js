// What an authority has on probation: each change with the meaning before and after, and its end.

import { h } from "./dom.js";
import { count, fromNow, moment } from "./format.js";
import { paged } from "./pages.js";
import { badge, code, notice, table } from "./parts.js";

/** @typedef {{record: string, id: string, before: string | null, after: string, since: string | null, until: string | null}} Change */
/** @typedef {{length: string, known: boolean, behind: boolean, count: number, pending: Change[]}} Probation */

/**
 * @param {string} authority
 * @param {Probation} probation
 * @param {Pick<import("./main.js").Visit, "status" | "place">} visit
 * @param {() => unknown} draw
 */
export function probationPart(authority, { length, known, behind, count: total, pending }, { status, place }, draw) {
  const state = !known ? badge("not known here") : total > 0 ? badge(`${count(total)} pending`, "warn") : badge("nothing pending");
  const muted = (/** @type {string} */ text) => h("span", { class: "muted" }, text);
  const row = (/** @type {Change} */ { record, id, before, after, until }) => [
    h("span", {}, `${record} `, code(id)),
    before ?? muted("This instance lacks the earlier rules."),
    after,
    until ? h("div", {}, h("div", {}, fromNow(until, status.now)), muted(moment(until))) : muted(behind ? "this instance catches up" : `${length} after a router records it`),
  ];
  const changes = paged(place, `pending ${authority}`, pending, draw);
  return h(
    "section",
    { class: "stack probation", "aria-label": "Probation" },
    h("div", { class: "line" }, h("h3", {}, "Probation"), state),
    h("p", { class: "muted" }, `For ${length}, an event whose meaning has changed reaches only read-only routes, and is held for the others.`),
    !known && h("p", {}, "This instance has no broker, and no router shares its state folder. Ask a router what is pending."),
    behind && notice("warn", "Other instances have newer files of this authority, so no change passes here."),
    changes.rows.length > 0 && table("Pending", [total > pending.length ? `Change (the first ${count(pending.length)})` : "Change", "Before", "After", "Held until"], changes.rows.map(row)),
    changes.controls,
  );
}
