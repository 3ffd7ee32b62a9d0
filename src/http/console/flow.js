// What flows where, live.

import { ask, latest, repeat } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { pathCounts, routed, stopped, totalCounts } from "./flow-graph.js";
import { picture } from "./flow-picture.js";
import { Rates } from "./flow-rates.js";
import { panel, tiles } from "./flow-tiles.js";
import { fromNow, moment } from "./format.js";
import { empty, heading, notice, searchField } from "./parts.js";

const SECONDS = 2;
const HOLDING_SECONDS = 3;
const HOLDING_LISTS = { quarantined: "quarantine", "dead-lettered": "dead-letters" };

/** @param {import("./main.js").Visit} visit */
export function flow(visit) {
  const { root, place, status, signal } = visit;
  const [lead, above, figures] = [h("span"), h("div"), h("div")];
  const taken = picture(["Producer types", "Concepts", "Routes", "Triggers"]);
  const left = picture(["Not routed", "Where it is"]);
  const none = empty("No path to show", "Sign a mapping, or change the filter.");
  const pictures = h("div", { class: "card pictures", hidden: true }, none, taken.element, left.element);
  const rates = { totals: new Rates(), paths: new Rates() };
  /** @type {import("./flow-graph.js").Holdings} */
  const holdings = {};
  /** @type {{answer: import("./flow-graph.js").Flow, words: string} | undefined} */
  let shown;
  let failure = "";

  function draw() {
    const isOld = Boolean(failure) || !visit.isReachable();
    if (isOld || document.hidden) Object.values(rates).forEach((some) => some.forget());
    const age = shown ? ` These figures are old: they are from ${moment(shown.answer.now)}.` : "";
    redraw(above, failure && visit.isReachable() && notice("bad", failure, age));
    for (const part of [figures, pictures]) part.classList.toggle("old", isOld && visit.isReachable());
    if (!shown) return;
    const { answer, words } = shown;
    // A reading that has begun just before an outage takes a while to fail.
    const outage = status.problems.find(({ code }) => code.endsWith("_unreachable"));
    for (const [outcome, holding] of Object.entries(holdings)) {
      if (outage?.since && holding && Date.parse(holding.readAt) < Date.parse(outage.since)) holdings[outcome] = undefined;
    }
    const [paths, stops] = [routed(answer, rates, status, words !== ""), stopped(answer, rates.totals, holdings, words)];
    const edges = [...paths.edges, ...stops.edges];
    const by = edges.some((edge) => edge.rate > 0) ? "rate" : "total";
    const most = Math.max(...edges.map((edge) => edge[by] || 0), Number.MIN_VALUE);
    taken.draw(paths, (edge) => (edge[by] || 0) / most, status.routing);
    left.draw(stops, (edge) => (edge[by] || 0) / most, status.routing);
    pictures.hidden = false;
    taken.element.hidden = !paths.columns.flat().length;
    left.element.hidden = !stops.edges.length;
    none.hidden = !taken.element.hidden || !left.element.hidden;

    const since = `Rates and totals are those of this one instance, which started ${fromNow(answer.startedAt, answer.now)}. What is held is the whole group's.`;
    redraw(lead, status.routing ? since : "The paths that the policy allows. This instance routes nothing, so it has no figures.");
    if (status.routing) redraw(figures, h("div", { class: "tiles" }, tiles(answer, rates.totals, holdings, visit, draw)), panel(answer, rates.totals, visit, draw));
  }

  const load = latest(
    signal,
    async (signal) => {
      const words = place.get("q");
      /** @type {import("./flow-graph.js").Flow} */
      const answer = await ask("flow", { q: words, limit: 1000 }, { signal, seconds: 6 });
      rates.totals.add(answer.startedAt, answer.now, totalCounts(answer));
      rates.paths.add(`${answer.startedAt} ${words}`, answer.now, pathCounts(answer));
      [shown, failure] = [{ answer, words }, ""];
      draw();
    },
    (cause) => {
      failure = cause;
      draw();
    },
  );

  fill(root, heading("Flow", lead, searchField("Filter by type, concept or route", place, load)), above, figures, pictures);
  visit.onStatus(draw);
  document.addEventListener("visibilitychange", draw, { signal });
  repeat(signal, SECONDS, load);
  for (const [outcome, list] of status.routing ? Object.entries(HOLDING_LISTS) : []) {
    const keep = (/** @type {import("./flow-graph.js").Holdings[string]} */ holding) => {
      holdings[outcome] = holding;
      draw();
    };
    const read = async (/** @type {AbortSignal} */ signal) => keep(await ask(`${list}/causes`, { limit: 1 }, { signal, seconds: 120 }));
    repeat(signal, HOLDING_SECONDS, latest(signal, read, () => keep(undefined)));
  }
}
