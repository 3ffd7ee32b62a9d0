// The pieces that views are made of.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {string} title
 * @param {Child} lead
 * @param {Child[]} tools
 */
export function heading(title, lead, ...tools) {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, lead));
  return h("div", { class: "heading" }, words, h("div", { class: "tools" }, tools));
}

/**
 * @param {string} text
 * @param {string} [tone]
 */
export function badge(text, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} tone
 * @param {(Child | Child[])[]} content
 */
export function notice(tone, ...content) {
  return h("p", { class: `notice ${tone}` }, ...content);
}

/**
 * @param {string} title
 * @param {Child | Child[]} [text]
 */
export function empty(title, text) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text));
}

/**
 * Names and values. A row with no value is left out.
 * @param {[string, Child | Child[]][]} rows
 */
export function facts(rows) {
  const given = rows.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return h("dl", { class: "facts" }, given.flatMap(([name, value]) => [h("dt", { "data-key": name }, name), h("dd", { "data-key": name }, value)]));
}

/**
 * @param {string} name
 * @param {string[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export function table(name, columns, rows) {
  const head = h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column))));
  const body = h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell)))));
  return h("div", { class: "table", "data-key": name }, h("table", { "aria-label": name }, head, body));
}

/** @param {string} text */
export function code(text) {
  return h("code", {}, text);
}

/**
 * One of the router's sentences, with what it puts between backticks set as code.
 * @param {string} sentence
 */
export function prose(sentence) {
  return sentence.split(/`([^`]+)`/).map((part, place) => (place % 2 ? code(part) : part));
}

/**
 * A search field that keeps its words in the address as `q`, once the typing pauses.
 * @param {string} label
 * @param {import("./place.js").Place} place
 * @param {() => unknown} changed
 */
export function searchField(label, place, changed) {
  let timer = 0;
  const report = () => {
    place.set({ q: field.value.trim() });
    changed();
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(report, 200);
  };
  const field = h("input", { type: "search", placeholder: label, "aria-label": label, maxlength: 200, value: place.get("q"), oninput });
  return field;
}

/**
 * A list of which one row is chosen. It is one stop of the Tab key, and the arrow keys move within it.
 * @param {string} label
 * @param {{key: string, title: string, note: string, mark?: Child}[]} rows
 * @param {string | undefined} chosen
 * @param {(key: string) => unknown} choose
 */
export function choices(label, rows, chosen, choose) {
  const stop = rows.some(({ key }) => key === chosen) ? chosen : rows[0]?.key;
  const item = (/** @type {typeof rows[0]} */ { key, title, note, mark }) => {
    const attributes = { "aria-current": key === chosen, tabindex: key === stop ? 0 : -1, title, onclick: () => choose(key) };
    return h("li", { "data-key": key }, h("button", attributes, h("span", {}, h("strong", {}, title), h("small", {}, note)), mark));
  };
  return h("ul", { class: "choices", "data-key": label, "aria-label": label, onkeydown: moveByArrows }, rows.map(item));
}

/** @type {WeakSet<Element>} */
const revealed = new WeakSet();

/**
 * Scrolls a list to its chosen row, once: after that the reader may scroll away.
 * @param {Element} holder
 */
export function revealChoice(holder) {
  const [list, row] = [holder.querySelector(".choices"), holder.querySelector(".choices [aria-current]")];
  if (!list || !row || revealed.has(row)) return;
  revealed.add(row);
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) list.scrollTop += inner.top - outer.top - outer.height / 3;
}

/** @param {KeyboardEvent & {currentTarget: Element}} event */
export function moveByArrows(event) {
  const stops = [...event.currentTarget.querySelectorAll("[tabindex]")];
  const at = stops.findIndex((stop) => stop === document.activeElement);
  const next = stops[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: stops.length - 1 }[event.key] ?? -1];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

/**
 * On a narrow screen a result lies below what has asked for it.
 * @param {Element} result
 */
export function bringIntoSight(result) {
  if (result.getBoundingClientRect().top > innerHeight * 0.6) result.scrollIntoView({ block: "start" });
}
