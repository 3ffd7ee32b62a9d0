// The badge and the banner: the instance's own account of its problems, or that it gives none.

import { byId, h, redraw } from "./dom.js";
import { counted, fromNow, moment } from "./format.js";
import { badge, prose } from "./parts.js";
import { signOut, token } from "./session.js";

/** @typedef {import("./api.js").Status} Status */

/** @type {Record<string, string>} */
export const SEVERITY_TONES = { critical: "bad", warning: "warn" };
/** The others are folded away. */
const SHOWN = 3;

/** @param {Status} status */
export function stateOf({ routing, severity, problems }) {
  if (!severity) return routing ? "routing" : "registry only";
  return counted(problems.length, severity === "critical" ? "problem" : "warning");
}

/**
 * @param {Status | undefined} status the last that has come
 * @param {string | undefined} failure why there is no newer one
 */
export function drawHealth(status, failure) {
  const state = failure || !status ? badge("unreachable", "bad") : badge(stateOf(status), SEVERITY_TONES[status.severity ?? ""] ?? "good");
  const leave = () => {
    // The address may hold an event.
    history.replaceState(null, "", location.hash.split("?")[0] || "#flow");
    signOut(false);
  };
  redraw(byId("instance"), h("span", {}, status && `${status.group} · v${status.version}`), state, token() && h("button", { onclick: leave }, "Sign out"));

  const age = status && ` What is shown is old: it is from ${moment(status.now)}.`;
  const silence = failure && row("unreachable", "bad", "unreachable", [failure, age], "Check that the instance runs, and the way to it. This page keeps asking.");
  const rows = (failure ? [] : (status?.problems ?? [])).map(({ code, subject, severity, cause, remedy, since }) => {
    const began = since && status && ` It began ${fromNow(since, status.now)}.`;
    return row(`${code} ${subject}`, SEVERITY_TONES[severity] ?? "warn", severity, prose(cause), [...prose(remedy), began]);
  });
  const rest = rows.slice(SHOWN);
  const more = rest.length > 0 && h("details", {}, h("summary", { class: "plain" }, counted(rest.length, "more problem")), rest);
  redraw(byId("problems"), silence, rows.slice(0, SHOWN), more);
}

/**
 * @param {string} key
 * @param {string} tone
 * @param {string} label
 * @param {import("./dom.js").Child[]} cause
 * @param {string | import("./dom.js").Child[]} remedy
 */
function row(key, tone, label, cause, remedy) {
  // The remedy's line has a running time, which a screen reader is not to read out again and again.
  return h("div", { class: `problem ${tone}`, "data-key": key }, h("p", {}, badge(label, tone), " ", cause), h("p", { "aria-live": "off" }, remedy));
}
