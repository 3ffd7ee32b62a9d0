// Elements are built here and nowhere else. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** Characters that would reorder a line, so that one name could pass for another. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;
const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown"];

/**
 * Replaces an element's children.
 * @template {Element} T
 * @param {T} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const nodes = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (typeof child === "string") nodes.append(child.replace(REORDERING, (c) => `\\u${c.charCodeAt(0).toString(16)}`));
    else if (child) nodes.append(child);
  }
  element.replaceChildren(nodes);
  return element;
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {string} name
 * @param {Attributes[string]} value a function is one of `HANDLERS`
 */
function set(element, name, value) {
  if (typeof value === "function") Reflect.set(element, name, value);
  // The content security policy allows no `style` attribute, but it does allow this.
  else if (name === "style") element.style.cssText = String(value);
  else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  return fill(element, ...children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  return fill(element, ...children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Redraws by changing only what differs, so that a click under way, the focus and a selection all stay.
 * An element is known again by its `data-key`, and else by its tag and its turn.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function redraw(element, ...children) {
  reconcile(element, fill(document.createElement("div"), ...children));
}

/**
 * @param {Element} shown
 * @param {Element} wanted
 */
function reconcile(shown, wanted) {
  const identity = (/** @type {Node} */ node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of shown.childNodes) spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  const nodes = [...wanted.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // A node that is moved loses the focus, so the others move around the one that has it.
  const anchor = nodes.findIndex((node) => node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null));
  for (let place = anchor - 1; place >= 0; place -= 1) {
    if (nodes[place].nextSibling !== nodes[place + 1] || !nodes[place].isConnected) nodes[place + 1].before(nodes[place]);
  }
  for (let place = anchor + 1; place < nodes.length; place += 1) {
    const next = place ? nodes[place - 1].nextSibling : shown.firstChild;
    if (next !== nodes[place]) shown.insertBefore(nodes[place], next);
  }
}

/**
 * @param {Node} shown
 * @param {Node} wanted of the same kind
 */
function update(shown, wanted) {
  if (!((shown instanceof HTMLElement || shown instanceof SVGElement) && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  // The reader opens and closes a `details`.
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) set(shown, name, value);
  for (const name of HANDLERS) Reflect.set(shown, name, Reflect.get(wanted, name));
  reconcile(shown, wanted);
}
