// Makes a graph small enough to read, however large the catalog.

import { count } from "./format.js";

/** @typedef {import("./flow-rates.js").Amount} Amount */
/**
 * `figure` stands in place of the total. A node with a `size` stands for so many.
 * @typedef {Amount & {id: string, title: string, note: string, tone: string, href?: string, size?: number, figure?: string}} Node
 */
/**
 * Events that have gone through these nodes, from left to right. They count for the line to the last one, unless
 * `isEcho`: then another trail has that line's count.
 * @typedef {Amount & {ids: string[], tone: string, loose?: boolean, isEcho?: boolean}} Trail
 */
/** @typedef {Amount & {from: string, to: string, tone: string, loose?: boolean}} Edge */
/** @typedef {{columns: Node[][], edges: Edge[], trails: Trail[]}} Graph */

/**
 * Keeps an item under its key, or adds its amounts to the one that is there.
 * @template {Amount & {loose?: boolean}} T
 * @param {Map<string, T>} items
 * @param {string} key
 * @param {T} item
 */
function add(items, key, item) {
  const old = items.get(key);
  items.set(key, old ? { ...old, total: old.total + item.total, rate: old.rate + item.rate, loose: old.loose && item.loose } : item);
}

export class Builder {
  /** @type {Trail[]} */
  trails = [];

  /** @param {number} columns */
  constructor(columns) {
    /** @type {Map<string, Node>[]} */
    this.columns = Array.from({ length: columns }, () => new Map());
  }

  /**
   * @param {number} column
   * @param {Node} node
   */
  node(column, node) {
    add(this.columns[column], node.id, node);
  }

  /**
   * Leaves at most `rows` nodes in a column: the most pressing, and one that stands for the rest.
   * @param {number} column
   * @param {number} rows
   * @param {string} noun
   * @param {string} note
   */
  fold(column, rows, noun, note) {
    const nodes = [...this.columns[column].values()];
    if (nodes.length <= rows && !nodes.some((node) => node.size)) return;
    // A path that starts in sight stays in sight, and so does a route or trigger in trouble.
    const fed = new Set(this.trails.filter(({ ids }) => ids.length > 1 && !ids[ids.length - 2].startsWith("more ")).map(({ ids }) => ids.at(-1)));
    const rank = (/** @type {Node} */ node) => (node.size ? -1 : Number(fed.has(node.id)) + 2 * Number(["routes", "triggers"].includes(noun) && node.tone !== "good"));
    nodes.sort((a, b) => rank(b) - rank(a) || b.rate - a.rate || b.total - a.total);
    const rest = nodes.filter((node, place) => place >= rows - 1 || node.size);
    const id = `more ${noun}`;
    const title = `${count(rest.reduce((sum, node) => sum + (node.size ?? 1), 0))} more ${noun}`;
    for (const { id: folded, total, rate } of rest) {
      this.columns[column].delete(folded);
      this.node(column, { id, title, note, tone: "plain", total, rate });
    }
    const gone = new Set(rest.map((node) => node.id));
    for (const trail of this.trails) trail.ids = trail.ids.map((own) => (gone.has(own) ? id : own));
  }

  /**
   * Orders one column by name, so that nothing jumps as rates change, and each other by its neighbours there.
   * @param {number} leading
   * @returns {Graph}
   */
  finish(leading) {
    /** @type {Map<string, Edge>} */
    const edges = new Map();
    for (const { ids, tone, loose, total, rate } of this.trails.filter(({ isEcho }) => !isEcho)) {
      const [from, to] = ids.slice(-2);
      add(edges, `${from}\n${to}`, { from, to, tone: from.startsWith("more ") ? "plain" : tone, loose, total, rate });
    }
    const last = (/** @type {Node} */ node) => Number(node.id.startsWith("more ")) * 2 + Number(node.id === "declared");
    const byName = (/** @type {Node} */ a, /** @type {Node} */ b) => a.title.localeCompare(b.title) || a.id.localeCompare(b.id);
    const lead = [...this.columns[leading].values()].sort((a, b) => last(a) - last(b) || a.tone.localeCompare(b.tone) || byName(a, b));
    /** @type {Map<string, number>} */
    const levels = new Map();
    for (const [level, { id }] of [...lead.entries()].reverse()) {
      for (const { ids } of this.trails) if (ids.includes(id)) ids.forEach((other) => levels.set(other, level));
    }
    const level = (/** @type {Node} */ node) => levels.get(node.id) ?? lead.length;
    const order = (/** @type {Map<string, Node>} */ nodes) => [...nodes.values()].sort((a, b) => last(a) - last(b) || level(a) - level(b) || byName(a, b));
    return { columns: this.columns.map((nodes, column) => (column === leading ? lead : order(nodes))), edges: [...edges.values()], trails: this.trails };
  }
}
