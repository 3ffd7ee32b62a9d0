// The five figures above the flow, and the lists behind those that have no view of their own.

import { h, svg } from "./dom.js";
import { TONES, count, counted, rate } from "./format.js";
import { paged } from "./pages.js";
import { badge, code, empty, prose, table } from "./parts.js";
import { address } from "./place.js";

/** @typedef {import("./flow-graph.js").Flow} Flow */
/** @typedef {import("./flow-rates.js").Rates} Rates */
/** @typedef {import("./main.js").Visit} Visit */

/** @type {Record<string, string>} */
const STATE_TONES = { running: "good", waiting: "warn", stopped: "bad" };

/**
 * @param {Flow} flow
 * @param {Rates} totals
 * @param {import("./flow-graph.js").Holdings} holdings
 * @param {Visit} visit
 * @param {() => unknown} draw
 */
export function tiles(flow, totals, holdings, { status, place, isReachable }, draw) {
  const amount = (/** @type {string} */ outcome) => totals.amount(`outcome ${outcome}`);
  const chartOf = (/** @type {string} */ outcome) => chart(totals.history(`outcome ${outcome}`));
  const toPanel = (/** @type {string} */ show) => ({
    href: address("flow", { show }),
    "aria-current": place.get("show") === show,
    // The view stays, and with it the rates.
    onclick: (/** @type {MouseEvent} */ event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      place.set({ show: place.get("show") === show ? "" : show, page: "" });
      draw();
    },
  });
  const flowing = (/** @type {string} */ outcome) => {
    const released = flow.released[outcome] ? `, ${count(flow.released[outcome])} released` : "";
    const words = [outcome, rate(amount(outcome).rate), `${count(amount(outcome).total)} in all${released}`];
    return tile(TONES[outcome], words, toPanel(outcome), chartOf(outcome));
  };
  const kept = (/** @type {string} */ outcome, /** @type {string} */ name, /** @type {string} */ view) => {
    const coming = Number.isNaN(amount(outcome).rate) ? "" : `, ${rate(amount(outcome).rate)} new`;
    const figure = outcome in holdings ? count(holdings[outcome]?.held ?? NaN) : "…";
    return tile(TONES[outcome], [name, figure, `in the group${coming}`], { href: address(view) }, chartOf(outcome));
  };
  const isCutOff = !isReachable() || status.problems.some(({ code }) => code === "kafka_unreachable");
  const where = isCutOff ? "no answer" : status.partitions.length ? `on ${counted(status.partitions.length, "partition")}` : "no partition here";
  const lag = tile("accent", ["Lag", count((isCutOff ? null : status.lag) ?? NaN), where], toPanel("partitions"));
  return [flowing("routed"), kept("quarantined", "Held now", "quarantine"), kept("dead-lettered", "Dead letters", "dead-letters"), flowing("ignored"), lag];
}

/**
 * @param {string} tone
 * @param {string[]} words its name, its figure and a note
 * @param {import("./dom.js").Attributes} link
 * @param {Element} [chart]
 */
function tile(tone, [name, figure, note], link, chart) {
  const words = h("div", {}, h("h3", {}, name), h("strong", {}, figure), h("small", {}, note));
  return h("a", { class: `card tile ${tone}`, "data-key": name, ...link }, words, chart);
}

/** @param {number[]} rates */
function chart(rates) {
  const top = Math.max(...rates, Number.MIN_VALUE);
  const points = rates.map((value, index) => `${(100 * index) / (rates.length - 1)},${38 - (30 * value) / top}`).join(" ");
  const shapes = rates.length > 1 ? [svg("polygon", { points: `0,40 ${points} 100,40` }), svg("polyline", { points })] : [];
  return svg("svg", { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true }, shapes);
}

/**
 * The list behind the tile that the address names, if it names one.
 * @param {Flow} flow
 * @param {Rates} totals
 * @param {Visit} visit
 * @param {() => unknown} draw
 */
export function panel(flow, totals, { status, place }, draw) {
  /**
   * @param {string[]} words the list's name, a note on it, and what to say if it is empty
   * @param {string[]} columns
   * @param {import("./dom.js").Child[][]} all
   */
  const list = ([name, note, none], columns, all) => {
    const { rows, controls } = paged(place, "page", all, draw);
    const content = all.length ? [h("p", { class: "muted" }, prose(note)), table(name, columns, rows), controls] : empty(none);
    return h("section", { class: "card stack panel", "data-key": name }, h("h2", {}, name), content);
  };
  switch (place.get("show")) {
    case "routed":
      return list(
        ["Routed", "Records that this instance has written, released ones too. An event has one for each route that takes it.", "This instance has routed no event"],
        ["Route", "Topic", "Rate", "Records"],
        flow.routes.filter(({ events }) => events).map(({ name, topic, events }) => [name, code(topic), rate(totals.amount(`route ${name}`).rate), count(events)]),
      );
    case "ignored":
      return list(
        ["Ignored", "These events have no entries: they stay on their input topics, where `semroute trace --id` finds one.", "This instance has ignored no event"],
        ["Reason", "Events"],
        [
          ...flow.reasons.filter(({ outcome }) => outcome === "ignored").map(({ reason, events }) => [code(reason), count(events)]),
          ...(flow.released.ignored ? [["on release from the quarantine", count(flow.released.ignored)]] : []),
        ],
      );
    case "partitions":
      return list(
        ["Partitions", "The input partitions of this instance. Those that wait or have stopped come first.", "This instance has no partition"],
        ["Partition", "State", "Offset", "Lag", "Why"],
        status.partitions
          .toSorted((a, b) => Number(a.state === "running") - Number(b.state === "running"))
          .map(({ topic, partition, state, offset, lag, detail }) => [
            code(`${topic}/${partition}`),
            badge(state, STATE_TONES[state]),
            String(offset ?? "unknown"),
            count(lag ?? NaN),
            detail && h("span", {}, prose(detail)),
          ]),
      );
    default:
      return null;
  }
}
