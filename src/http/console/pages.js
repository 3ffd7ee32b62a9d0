// Long lists, a page at a time. The page that is shown is part of the address.

import { h } from "./dom.js";
import { count } from "./format.js";

/** @typedef {import("./place.js").Place} Place */

/**
 * @param {string} name
 * @param {{first: number, shown: number, total: number}} range
 * @param {(() => void) | false} back
 * @param {(() => void) | false} on
 */
function controls(name, { first, shown, total }, back, on) {
  // A disabled button would drop the focus on the last page.
  const button = (/** @type {string} */ text, /** @type {typeof on} */ go) => h("button", { "aria-disabled": !go, onclick: () => go && go() }, text);
  const range = shown ? `${count(first + 1)}–${count(first + shown)} of ${count(total)}` : "No more";
  const attributes = { class: "pages", "data-key": `pages ${name}`, role: "group", "aria-label": `Pages of ${name}` };
  return (back || on) && h("div", attributes, button("Previous", back), h("span", { class: "muted" }, range), button("Next", on));
}

/** A list that the API pages. The address has the cursor of each page that leads here. */
export class Pages {
  /**
   * @param {Place} place
   * @param {string} name
   * @param {number} limit
   */
  constructor(place, name, limit) {
    this.place = place;
    this.name = name;
    this.limit = limit;
  }

  query() {
    return { limit: this.limit, cursor: this.place.parameters.getAll(this.name).at(-1) };
  }

  reset() {
    this.place.set({ [this.name]: "" });
  }

  /**
   * @param {import("./api.js").Page<unknown>} page
   * @param {() => unknown} load
   */
  controls({ items, total, nextCursor }, load) {
    const cursors = this.place.parameters.getAll(this.name);
    const turn = (/** @type {string[]} */ next) => () => {
      this.place.set({ [this.name]: next });
      load();
    };
    const range = { first: cursors.length * this.limit, shown: items.length, total };
    return controls(this.name, range, cursors.length > 0 && turn(cursors.slice(0, -1)), nextCursor !== null && turn([...cursors, nextCursor]));
  }
}

/**
 * One page of a list that is all at hand, and its controls.
 * @template T
 * @param {Place} place
 * @param {string} name
 * @param {T[]} all
 * @param {() => unknown} draw
 */
export function paged(place, name, all, draw) {
  const SIZE = 25;
  const last = Math.max(1, Math.ceil(all.length / SIZE));
  const number = Math.min(Math.max(1, Number.parseInt(place.get(name), 10) || 1), last);
  const turn = (/** @type {number} */ next) => () => {
    place.set({ [name]: next > 1 ? String(next) : "" });
    draw();
  };
  const rows = all.slice((number - 1) * SIZE, number * SIZE);
  const range = { first: (number - 1) * SIZE, shown: rows.length, total: all.length };
  return { rows, controls: controls(name, range, number > 1 && turn(number - 1), number < last && turn(number + 1)) };
}
