// One concept: its words, its relations, its routes and the mappings that feed it.

import { h } from "./dom.js";
import { conditions, counted, moment, shorten } from "./format.js";
import { badge, code, facts, prose, table } from "./parts.js";
import { address } from "./place.js";

/**
 * @typedef {object} Concept
 * @property {string} id
 * @property {string} authority
 * @property {string} kind
 * @property {string} status
 * @property {boolean} [contract]
 * @property {string} [notation]
 * @property {Record<string, string>} [labels]
 * @property {Record<string, string>} [definition]
 * @property {Record<string, string[]>} [expressions]
 * @property {Record<string, string[]>} [examples]
 * @property {Record<string, string[]>} [hardNegatives]
 * @property {{doesNotImply?: string | string[]}} [semanticConstraints]
 * @property {Record<string, Property>} [properties]
 */
/** @typedef {{route: string, answer: string, why: string | null}} Answer */
/** @typedef {{type: string, required?: boolean, concept?: string, oneOf?: unknown[], number?: number, precision?: number, scale?: number, items?: Property, properties?: Record<string, Property>}} Property */
/** @typedef {Answer & {topic: string, risk: string, payload: string, format?: string, personal?: string, properties?: string[], where: import("./format.js").Match, since: string | null, accept: string[], through: string, triggers: string[]}} Route */
/** @typedef {Concept & {links: {relation: string, to: string}[], routeDetails: Route[], personalProperties: string[]}} Detail */
/** @typedef {{id: string, match: import("./format.js").Match, relation?: string, state: string, feeding: {concept: string, closeness: string, routes: Answer[]}}} Mapping */
/** @typedef {{page: import("./api.js").Page<Mapping>, controls: import("./dom.js").Child}} Mappings */

/** @type {Record<string, string>} */
const STATUS_TONES = { stable: "good", draft: "accent", deprecated: "warn" };
/** @type {Record<string, string>} */
const THROUGH = { exact: "through ", close: "through the close ", narrower: "through the narrower " };
/** @type {Record<string, string>} */
const PERSONAL = { omit: "omits personal data", hash: "hashes personal data" };

/** @param {Record<string, string>} [byLanguage] */
export const inEnglish = (byLanguage = {}) => byLanguage.en ?? Object.values(byLanguage)[0];

const lines = (/** @type {string[]} */ texts) => texts.map((text) => h("div", {}, code(text)));

/** @param {Answer} answer of a route that does not take the events */
const refusal = ({ route, answer, why }) => h("div", { class: `tone-text ${answer === "holds" ? "warn" : "plain"}` }, prose(`${route} ${answer} them, as ${why}`));

/**
 * @param {Detail} concept
 * @param {Mappings} feeding those whose events count
 * @param {Mappings} idle those that are revoked or untrusted, or whose events every route refuses
 * @param {Record<string, string>} prefixes
 */
export function conceptDetails(concept, feeding, idle, prefixes) {
  const link = (/** @type {string} */ id) => h("a", { href: address("concepts", { id }) }, shorten(id, prefixes));
  const links = (/** @type {string[]} */ ids) => ids.length > 0 && h("div", { class: "line" }, ids.map(link));
  const related = (/** @type {string} */ wanted) => links(concept.links.filter(({ relation }) => relation === wanted).map(({ to }) => to));
  const routes = concept.routeDetails.map((route) => [
    [
      h("div", {}, h("strong", {}, route.route), " ", badge(route.risk)),
      route.through !== concept.id && h("div", {}, "as ", link(route.through)),
      route.answer !== "takes" && refusal(route),
      route.triggers.length > 0 && h("div", { class: "muted" }, `triggers ${route.triggers.join(", ")}`),
    ],
    code(route.topic),
    [
      route.format ? `${route.payload}, as ${route.format}` : route.payload,
      route.properties && h("div", { class: "muted" }, `only ${route.properties.join(", ")}`),
      route.personal && PERSONAL[route.personal] && h("div", {}, badge(PERSONAL[route.personal], "good")),
    ],
    [...lines(conditions(route.where)), route.since && h("div", {}, `since ${moment(route.since)}`)],
  ]);
  const source = (/** @type {Mapping} */ { id, match, relation, feeding: { concept: own, closeness } }) => [
    code(id),
    lines(conditions(match)),
    [badge(relation ?? "declared", relation === "exactMatch" ? "good" : "plain"), closeness !== "same" && h("div", {}, THROUGH[closeness], link(own))],
  ];
  const reach = (/** @type {Answer[]} */ answers) => {
    const taking = answers.filter(({ answer }) => answer === "takes").map(({ route }) => route);
    return [h("div", { class: taking.length ? "" : "muted" }, taking.join(", ") || "no route"), ...answers.filter(({ answer }) => answer !== "takes").map(refusal)];
  };
  const fed = feeding.page.items.map((mapping) => [...source(mapping), reach(mapping.feeding.routes)]);
  const forceless = idle.page.items.map((mapping) => [...source(mapping), mapping.state === "active" ? reach(mapping.feeding.routes) : badge(mapping.state, "bad")]);
  const personal = new Set(concept.personalProperties);
  const isPersonal = (/** @type {string} */ path) => personal.has(path.replaceAll("[*]", ""));
  const fields = Object.entries(concept.properties ?? {})
    .flatMap(([name, property]) => withParts(name, property))
    .map(({ path, type, required, oneOf, number, precision, scale, concept }) => [
      [code(path), ...(isPersonal(path) ? [" ", badge("personal", "warn")] : [])],
      [precision ? `${type}(${precision}, ${scale})` : type, required && "required", oneOf && `one of ${oneOf.join(" | ")}`, number && `field ${number}`]
        .filter(Boolean)
        .join(", "),
      concept && link(concept),
    ]);
  const part = (/** @type {string} */ title) => h("h3", { "data-key": title.split(" ")[0] }, title);
  return [
    h("div", { class: "line" }, h("h2", {}, inEnglish(concept.labels) ?? concept.id), badge(concept.kind), badge(concept.status, STATUS_TONES[concept.status]), concept.contract && badge("contract")),
    h("p", { class: "definition" }, inEnglish(concept.definition)),
    facts([
      ["Id", code(concept.id)],
      ["Notation", concept.notation && code(concept.notation)],
      ["Authority", code(concept.authority)],
      ["Superseded by", related("supersededBy")],
      ["Exactly", related("exactMatch")],
      ["Close to", related("closeMatch")],
      ["Broader", related("broader")],
      ["Narrower", related("narrower")],
      ["Incompatible with", related("incompatible")],
      ["Does not imply", links([concept.semanticConstraints?.doesNotImply ?? []].flat())],
    ]),
    part(routes.length ? "Routes" : "No route names it"),
    routes.length > 0 && table("Routes", ["Route", "Topic", "Payload", "Where"], routes),
    part(`Fed by ${counted(feeding.page.total, "mapping")}`),
    fed.length > 0 && table("Fed by", ["Mapping", "Matches", "Relation", "Reaches"], fed),
    feeding.controls,
    ...(idle.page.total ? [part("Mappings that bring it nothing"), table("Not fed by", ["Mapping", "Matches", "Relation", "Why not"], forceless), idle.controls] : []),
    ...words(concept),
    ...(fields.length ? [part("Normalized payload"), table("Normalized payload", ["Property", "Type", "Means"], fields)] : []),
  ];
}

/** @param {Concept} concept */
function words({ labels = {}, definition = {}, expressions = {}, examples = {}, hardNegatives = {} }) {
  const languages = [...new Set([labels, definition, expressions, examples, hardNegatives].flatMap(Object.keys))];
  const rows = languages.map((lang) => {
    const said = (/** @type {string | string[] | undefined} */ texts) => texts && h("span", { lang, dir: "auto" }, [texts].flat().join(" · "));
    const all = facts([
      ["Label", said(labels[lang])],
      ["Definition", said(definition[lang])],
      ["Expressions", said(expressions[lang])],
      ["Examples", said(examples[lang])],
      ["Does not mean", said(hardNegatives[lang])],
    ]);
    return [code(lang), all];
  });
  return rows.length ? [h("h3", { "data-key": "Words" }, "Words"), table("Words", ["Language", "In that language"], rows)] : [];
}

/**
 * A property and all that lies inside it, each with the path by which a route reads it.
 * @param {string} path
 * @param {Property} property
 * @returns {(Property & {path: string})[]}
 */
function withParts(path, property) {
  const members = Object.entries(property.properties ?? {}).flatMap(([name, member]) => withParts(`${path}.${name}`, member));
  return [{ path, ...property }, ...(property.items ? withParts(`${path}[*]`, property.items) : []), ...members];
}
