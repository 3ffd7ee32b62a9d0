// The token. This tab keeps it until it is refused, or the reader signs out.

import { byId, h } from "./dom.js";
import { code, notice } from "./parts.js";

/** It tells of "signed-out", after which no data may be shown, and of "signed-in". */
export const session = new EventTarget();

const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
const field = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));

export function token() {
  return sessionStorage.getItem("token");
}

export function isAsking() {
  return dialog.open;
}

/** @param {boolean} wasRefused */
export function signOut(wasRefused) {
  if (dialog.open) return;
  sessionStorage.removeItem("token");
  byId("login-refused").hidden = !wasRefused;
  session.dispatchEvent(new Event("signed-out"));
  dialog.showModal();
}

/**
 * Stands where a viewer is shown less. The address stays, so that the next token finds the same view.
 * @param {string} what
 */
export function needsFullRole(what) {
  const change = h("button", { onclick: () => signOut(false) }, "Use another token");
  return notice("plain withheld", h("span", {}, h("strong", {}, what), " Yours has the role ", code("viewer"), ", and this takes ", code("full"), "."), change);
}

dialog.onclose = () => {
  if (field.validity.valid) sessionStorage.setItem("token", field.value.trim());
  field.value = "";
  session.dispatchEvent(new Event("signed-in"));
};
