// From counts to the two graphs: what was routed, and what was not.

import { Builder } from "./flow-folding.js";
import { TONES, conditions, count, shorten, wanted } from "./format.js";
import { SEVERITY_TONES } from "./health.js";
import { address } from "./place.js";

/**
 * @typedef {object} MappingFlow
 * @property {string} name
 * @property {string} id
 * @property {import("./format.js").Match} match
 * @property {string} state
 * @property {string | null} concept
 * @property {string | null} relation
 * @property {number} events
 * @property {{concept: string, label: string | null, events: number, routes: Record<string, number>}[]} paths
 */
/**
 * @typedef {object} Flow
 * @property {string} now
 * @property {string} startedAt
 * @property {Record<string, number>} outcomes
 * @property {Record<string, number>} released
 * @property {{reason: string, outcome: string, events: number}[]} reasons
 * @property {MappingFlow[]} mappings
 * @property {number} otherMappings
 * @property {number} otherEvents
 * @property {{name: string, topic: string, risk: string, format: string, team: string | null, events: number, found: boolean}[]} routes
 * @property {{name: string, route: string, on: string, waitsFor: string[], lag: number | null, delivered: number, deadLettered: number}[]} triggers
 * @property {{team: string}[]} refusedFiles
 */
/**
 * What each holding topic has now, by the outcome that leads there. One that cannot be read is left out.
 * @typedef {Record<string, {held: number, reasons: Record<string, number>, readAt: string} | undefined>} Holdings
 */
/** @typedef {import("./flow-rates.js").Rates} Rates */

/** For each outcome, its view, and the title and note of its box. */
const ENDS = {
  quarantined: ["quarantine", "Quarantine", "held until it is understood"],
  "dead-lettered": ["dead-letters", "Dead letters", "kept for a redrive"],
  ignored: ["flow", "Ignored", "of no interest, or a resend"],
};

/**
 * The counts that no filter changes, each under a key that is the same in the next answer.
 * @param {Flow} flow
 */
export function totalCounts({ outcomes, released, reasons, routes, triggers }) {
  /** @type {Map<string, number>} */
  const all = new Map();
  const add = (/** @type {string} */ key, /** @type {number} */ events) => all.set(key, (all.get(key) ?? 0) + events);
  for (const [outcome, events] of [outcomes, released].flatMap(Object.entries)) add(`outcome ${outcome}`, events);
  for (const { reason, outcome, events } of reasons) add(`reason ${reason} ${outcome}`, events);
  for (const { name, events } of routes) add(`route ${name}`, events);
  for (const { name, delivered, deadLettered } of triggers) {
    add(`trigger ${name}`, delivered);
    add("outcome dead-lettered", deadLettered);
  }
  return all;
}

/**
 * Those of the mappings that the filter has found.
 * @param {Flow} flow
 */
export function pathCounts({ mappings, otherEvents }) {
  const all = new Map([["other", otherEvents]]);
  for (const { name, events, paths } of mappings) {
    all.set(`mapping ${name}`, events);
    for (const { concept, events, routes } of paths) {
      all.set(`mapping ${name} ${concept}`, events);
      for (const [route, written] of Object.entries(routes)) all.set(`mapping ${name} ${concept} ${route}`, written);
    }
  }
  return all;
}

/**
 * Producer types, through concepts, to routes and their triggers.
 * @param {Flow} flow
 * @param {{totals: Rates, paths: Rates}} rates
 * @param {import("./api.js").Status} status
 * @param {boolean} isFiltered
 */
export function routed(flow, { totals, paths }, { prefixes, problems, routing }, isFiltered) {
  const graph = new Builder(flow.triggers.length ? 4 : 3);
  const reached = new Set();
  for (const { name, id, match, state, concept: own, relation, paths: taken } of flow.mappings) {
    const [from, loose] = [`mapping ${name}`, relation === "closeMatch"];
    const alternatives = [match].flat().map(({ type, ...others }) => ({ type: type === undefined ? "any type" : wanted(type), others }));
    const asked = alternatives.flatMap(({ others }) => conditions(others).join(" · ") || []);
    const marks = [state !== "active" && state, loose && "close match", !own && "declared"];
    const note = [...marks, [...new Set(asked)].join(" | ")].filter(Boolean).join(" · ") || id;
    const [title, href] = [[...new Set(alternatives.map(({ type }) => type))].join(" or "), own ? address("concepts", { id: own }) : undefined];
    graph.node(0, { id: from, title, note, tone: state === "active" ? "accent" : "bad", href, ...paths.amount(from, from) });
    if (!taken.length) {
      graph.node(1, { id: "declared", title: "declared by the producer", note: "none so far", tone: "accent", ...paths.amount(from, from) });
      graph.trails.push({ ids: [from, "declared"], tone: "accent", ...paths.amount(from, from) });
    }
    for (const { concept, label, routes } of taken) {
      const [through, short, given] = [`concept ${concept}`, shorten(concept, prefixes), paths.amount(`${from} ${concept}`, from)];
      graph.node(1, { id: through, title: label ?? short, note: short, tone: "accent", href: address("concepts", { id: concept }), ...given });
      graph.trails.push({ ids: [from, through], tone: "accent", loose, ...given });
      for (const route of Object.keys(routes)) {
        const trail = { ids: [from, through, `route ${route}`], tone: "good", loose, ...paths.amount(`${from} ${concept} ${route}`, from) };
        const triggers = flow.triggers.filter((trigger) => trigger.route === route && trigger.on === "event");
        graph.trails.push(trail, ...triggers.map(({ name }) => ({ ...trail, ids: [...trail.ids, `trigger ${name}`], isEcho: true })));
        reached.add(route);
      }
    }
  }
  if (flow.otherMappings) graph.node(0, { id: "other", title: "", note: "", tone: "plain", size: flow.otherMappings, ...paths.amount("other") });
  for (const { name, topic, risk, format, team } of flow.routes.filter(({ name, found }) => found || reached.has(name))) {
    const from = `route ${name}`;
    const isRefused = flow.refusedFiles.some((file) => file.team === team);
    const note = [team && `team ${team}${isRefused ? " has a refused file" : ""}`, risk !== "state-changing" && risk, format !== "json" && format, topic].filter(Boolean).join(" · ");
    graph.node(2, { id: from, title: name, note, tone: isRefused ? "warn" : "good", ...totals.amount(from, from) });
    for (const { name: trigger, on, waitsFor, lag } of flow.triggers.filter(({ route }) => route === name)) {
      const [id, problem] = [`trigger ${trigger}`, problems.find(({ code, subject }) => code.startsWith("trigger_") && subject === trigger)];
      const [tone, delivered] = [problem ? SEVERITY_TONES[problem.severity] : "good", totals.amount(id, id)];
      const trouble = problem?.code === "trigger_waiting" && waitsFor.length ? `waits for ${waitsFor.join(", ")}` : problem?.code.replace("trigger_", "");
      const note = [on === "retraction" && "on retraction", routing && `lag ${count(lag ?? NaN)}`, trouble].filter(Boolean).join(" · ");
      graph.node(3, { id, title: trigger, note, tone, href: address("dead-letters", { trigger }), ...delivered });
      graph.trails.push({ ids: [from, id], tone, ...delivered });
    }
  }
  const nouns = ["mappings", "concepts", "routes", "triggers"];
  graph.columns.forEach((_, column) => graph.fold(column, isFiltered ? 16 : 8, nouns[column], "filter to see them"));
  return graph.finish(1);
}

/**
 * Why events were not routed, and where they are. The figures of a holding topic are what it has now.
 * @param {Flow} flow
 * @param {Rates} totals
 * @param {Holdings} holdings
 * @param {string} words
 */
export function stopped(flow, totals, holdings, words) {
  const graph = new Builder(2);
  const isFound = (/** @type {string} */ text) => words.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
  for (const [outcome, [view, title, note]] of Object.entries(ENDS)) {
    const [holding, tone, isKept] = [holdings[outcome], TONES[outcome], outcome !== "ignored"];
    const seen = flow.reasons.filter((one) => one.outcome === outcome).map(({ reason }) => reason);
    const reasons = [...new Set([...seen, ...Object.keys(holding?.reasons ?? {})])].filter((reason) => isFound(`${reason} ${outcome} ${title}`));
    const figures = (/** @type {string} */ key, /** @type {number | undefined} */ now) =>
      isKept ? { rate: totals.amount(key).rate, total: now ?? 0, figure: holding ? `${count(now ?? 0)} now` : "unknown" } : totals.amount(key);
    for (const reason of reasons) {
      const [id, href] = [`reason ${reason} ${outcome}`, address(view, isKept ? { reason } : { show: "ignored" })];
      const amount = figures(id, holding?.reasons[reason]);
      graph.node(0, { id, title: reason, note: outcome, tone, href, ...amount });
      graph.trails.push({ ids: [id, outcome], tone, ...amount });
    }
    const href = address(view, isKept ? {} : { show: "ignored" });
    if (reasons.length) graph.node(1, { id: outcome, title, note, tone, href, ...figures(`outcome ${outcome}`, holding?.held) });
  }
  return graph.finish(1);
}
