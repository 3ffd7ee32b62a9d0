// Shows the view that the address names, under the instance's account of its health.

import { ask, latest } from "./api.js";
import { concepts } from "./concepts.js";
import { byId, fill, h } from "./dom.js";
import { explain } from "./explain.js";
import { flow } from "./flow.js";
import { drawHealth, stateOf } from "./health.js";
import { deadLetters, quarantine } from "./held.js";
import { Place } from "./place.js";
import { isAsking, session } from "./session.js";
import { trust } from "./trust.js";

/**
 * What a view is given. `status` is kept current, and `signal` is aborted when the reader leaves.
 * @typedef {object} Visit
 * @property {HTMLElement} root
 * @property {Place} place
 * @property {import("./api.js").Status} status
 * @property {AbortSignal} signal
 * @property {() => boolean} isReachable
 * @property {(draw: () => unknown) => void} onStatus calls back after each answer or failure
 */

const VIEWS = new Map(Object.entries({ flow, quarantine, "dead-letters": deadLetters, explain, concepts, trust }));
/** In seconds. Together they are how long an instance that has hung can look well. */
const ASK_EVERY = 2;
const ANSWER_WITHIN = 3;

const statuses = new EventTarget();
let visit = new AbortController();
/** @type {import("./api.js").Status | undefined} */
let status;
/** @type {string | undefined} */
let failure;

const links = () => [...document.querySelectorAll("nav a")];
const viewOf = (/** @type {Element} */ link) => link.getAttribute("href")?.slice(1).split("?")[0];

function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, wanted, query] = location.hash.match(/^#([^?]*)\??(.*)$/s) ?? ["", "", ""];
  const name = VIEWS.has(wanted) ? wanted : "flow";
  for (const link of links()) link.ariaCurrent = viewOf(link) === name ? "page" : null;
  const root = h("div", { class: name });
  fill(byId("view"), root);
  drawTitle();
  if (!status) return;
  const onStatus = (/** @type {() => unknown} */ draw) => statuses.addEventListener("status", draw, { signal });
  VIEWS.get(name)?.({ root, place: new Place(name, query, signal), status, signal, isReachable: () => !failure, onStatus });
}

function drawTitle() {
  const trouble = failure ? "unreachable" : status?.severity && stateOf(status);
  document.title = `${trouble ? `(${trouble}) ` : ""}${links().find((link) => link.ariaCurrent)?.textContent} · semroute`;
}

/** @param {string | undefined} cause */
function settle(cause) {
  if (isAsking()) return;
  failure = cause;
  drawHealth(status, failure);
  drawTitle();
  byId("view").classList.toggle("old", Boolean(failure));
  statuses.dispatchEvent(new Event("status"));
}

const refreshStatus = latest(
  new AbortController().signal,
  async (signal) => {
    if (isAsking()) return;
    const fresh = await ask("status", {}, { signal, seconds: ANSWER_WITHIN });
    if (isAsking()) return;
    const isFirst = !status;
    status = Object.assign(status ?? fresh, fresh);
    settle(undefined);
    if (isFirst) show();
  },
  settle,
);

session.addEventListener("signed-out", () => {
  status = failure = undefined;
  for (const link of links()) link.setAttribute("href", `#${viewOf(link)}`);
  fill(byId("instance"));
  fill(byId("problems"));
  show();
});
session.addEventListener("signed-in", refreshStatus);
document.addEventListener("visibilitychange", () => document.hidden || refreshStatus());
byId("skip").onclick = () => byId("view").focus();
addEventListener("hashchange", ({ oldURL }) => {
  // A pasted event is kept while the reader looks at other views.
  const left = new URL(oldURL).hash;
  if (/^#explain(\?|$)/.test(left)) links().find((link) => viewOf(link) === "explain")?.setAttribute("href", left);
  show();
  // The link that was followed may be gone with the old view.
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || document.activeElement?.matches("input, textarea") || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

show();
// A hidden tab asks too, so that its title tells of a problem.
for (;;) {
  await refreshStatus();
  await new Promise((resolve) => setTimeout(resolve, ASK_EVERY * 1000));
}
