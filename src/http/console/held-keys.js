// The keys that a held event blocks, on inputs with an `order`.

import { h } from "./dom.js";
import { count, counted, fromNow, moment } from "./format.js";
import { badge, code, table } from "./parts.js";
import { address } from "./place.js";

/**
 * @typedef {object} Queue
 * @property {string | null} key
 * @property {"key" | "kafka-key" | "partition"} blocks
 * @property {import("./held-details.js").Summary & {reason: string, type: string | null}} first
 * @property {string} cause
 * @property {boolean} draining
 * @property {number} followers
 * @property {string} since
 */
/** @typedef {import("./api.js").Page<Queue> & {blockedKeys: number, complete: boolean, withheld: boolean, readAt: string}} Keys */

/**
 * @param {Keys} keys
 * @param {import("./dom.js").Child} controls
 */
export function blockedKeys({ items, total, blockedKeys, complete, withheld, readAt }, controls) {
  const row = (/** @type {Queue} */ queue) => {
    const { first, cause, draining, followers, since } = queue;
    const waiting = [count(followers), h("span", { title: moment(since) }, fromNow(since, readAt))];
    const name = keyName(queue, withheld);
    if (draining) return [name, ...waiting, "It has left.", badge("draining", "good"), "", ""];
    const link = h("a", { href: address("quarantine", { cause, entry: [first.entry.slice(0, 16), ...first.owes].join(" ") }) }, first.origin);
    return [name, ...waiting, link, badge(first.reason, "warn"), first.type ?? "", first.id ? code(first.id) : ""];
  };
  const columns = ["Key", "Waiting", "Since", "First event", "Reason", "Type", "Event id"];
  return h(
    "section",
    { class: "card stack keys", "data-key": "keys" },
    h("h2", {}, counted(blockedKeys, "blocked key")),
    h("p", { class: "muted" }, "Later events of a key wait until its first event is released or discarded. The longest queue comes first."),
    total ? table("Blocked keys", columns, items.map(row)) : h("p", {}, `No ${withheld ? "" : "key or "}first event has the words that you search for.`),
    controls,
    !complete && h("p", { class: "muted" }, "These are the longest queues. ", code("semroute quarantine list"), " reaches the others."),
  );
}

/**
 * @param {Queue} queue
 * @param {boolean} withheld
 */
function keyName({ key, blocks }, withheld) {
  if (blocks === "partition") return "unreadable: it blocks its partition";
  if (withheld) return h("span", { class: "muted" }, "needs another token");
  if (key === null) return "unknown";
  return blocks === "key" ? code(key) : h("span", {}, "unreadable: it blocks the Kafka key ", code(key));
}
