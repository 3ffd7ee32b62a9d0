// Draws a graph of columns. Nodes are links and text, so keyboards and screen readers reach them.

import { h, redraw, svg } from "./dom.js";
import { count, rate } from "./format.js";
import { moveByArrows } from "./parts.js";

/** @typedef {import("./flow-folding.js").Graph} Graph */
/** @typedef {import("./flow-folding.js").Edge} Edge */

/** In pixels. */
const ROW = 52;
const THICKEST = 22;
/** Of a box, in hundredths of the picture's width, by the number of columns. */
const WIDTHS = [0, 0, 31, 24, 20];

/**
 * The lines and nodes of the trails through one node: those that events have taken, if any have.
 * @param {Graph} graph
 * @param {string} id
 */
function through({ trails }, id) {
  const all = trails.filter(({ ids }) => ids.includes(id));
  const lit = all.some(({ total }) => total > 0) ? all.filter(({ total }) => total > 0) : all;
  /** @type {Map<string, boolean>} whether each line has events of this node's on it now */
  const lines = new Map();
  for (const { ids, rate } of lit) {
    for (const [place, to] of ids.slice(1).entries()) lines.set(`${ids[place]}\n${to}`, lines.get(`${ids[place]}\n${to}`) || rate > 0);
  }
  return { lines, nodes: new Set([id, ...lit.flatMap(({ ids }) => ids)]) };
}

/** @param {string[]} captions of its columns */
export function picture(captions) {
  const element = h("div", { class: "picture" });
  /** @type {string | undefined} */
  let traced;
  let drawAgain = () => {};

  for (const type of ["pointerover", "focusin", "pointerleave", "focusout"]) {
    element.addEventListener(type, ({ target }) => {
      const node = type !== "focusout" && target instanceof Element ? target.closest("li") : null;
      const before = traced;
      traced = node?.getAttribute("data-key") ?? undefined;
      // A redraw may be what has moved the focus.
      if (traced !== before) queueMicrotask(drawAgain);
    });
  }

  /**
   * @param {Graph} graph
   * @param {(edge: Edge) => number} weigh from 0 to 1
   * @param {boolean} hasCounts
   */
  function draw(graph, weigh, hasCounts) {
    drawAgain = () => draw(graph, weigh, hasCounts);
    const { columns, edges } = graph;
    const [width, height] = [WIDTHS[columns.length], ROW * Math.max(...columns.map((nodes) => nodes.length))];
    const left = (/** @type {number} */ column) => (column * (100 - width)) / (columns.length - 1);
    const places = new Map(columns.flatMap((nodes, column) => nodes.map(({ id }, row) => [id, { x: left(column), y: (height * (row + 0.5)) / nodes.length }])));
    const place = (/** @type {string} */ id) => places.get(id) ?? { x: 0, y: 0 };
    const lit = traced !== undefined && places.has(traced) ? through(graph, traced) : undefined;

    const line = (/** @type {Edge} */ edge) => {
      const [key, start, end] = [`${edge.from}\n${edge.to}`, place(edge.from), place(edge.to)];
      const bend = (start.x + width + end.x) / 2;
      const d = `M${start.x + width} ${start.y}C${bend} ${start.y} ${bend} ${end.y} ${end.x} ${end.y}`;
      const thickness = 1.5 + THICKEST * Math.sqrt(weigh(edge));
      const kinds = [edge.tone, edge.loose && "loose", thickness < 3 && "thin", hasCounts && !edge.total && "unused", lit && !lit.lines.has(key) && "dim"];
      const isMoving = edge.rate > 0 && (!lit || lit.lines.get(key));
      const paths = [svg("path", { d, class: "band", "stroke-width": thickness }), isMoving && svg("path", { d, class: "pulse" })];
      return svg("g", { class: kinds.filter(Boolean).join(" "), "data-key": key }, paths);
    };
    const lists = columns.map((nodes, column) => {
      const boxes = nodes.map((node, row) => {
        const style = `left: ${place(node.id).x}%; top: ${place(node.id).y}px; width: ${width}%`;
        return h("li", { "data-key": node.id, style, class: lit && !lit.nodes.has(node.id) && "dim" }, box(node, row === 0, hasCounts));
      });
      return h("ul", { "aria-label": captions[column], onkeydown: moveByArrows }, boxes);
    });
    const names = columns.map((_, column) => h("h3", { style: `left: ${left(column)}%` }, captions[column]));
    const lines = svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true }, edges.map(line));
    redraw(element, h("div", { class: "captions", "aria-hidden": true }, names), h("div", { class: "canvas", style: `height: ${height}px` }, lines, lists));
  }

  return { element, draw };
}

/**
 * @param {import("./flow-folding.js").Node} node
 * @param {boolean} isTabStop
 * @param {boolean} hasCounts
 */
function box(node, isTabStop, hasCounts) {
  const { title, note, tone, href, total, figure } = node;
  const attributes = { class: `node ${tone} ${node.rate > 0 ? "" : "still"}`, title: `${title}\n${note}`, href, tabindex: isTabStop ? 0 : -1 };
  const words = h("span", {}, h("strong", {}, title), h("small", {}, note));
  const figures = hasCounts && h("span", { class: "figures" }, h("strong", {}, rate(node.rate)), h("small", {}, figure ?? count(total)));
  return h(href ? "a" : "div", attributes, words, figures);
}
