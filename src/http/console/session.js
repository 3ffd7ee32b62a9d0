// The token. This tab keeps it until it is refused, or the reader signs out.

import { byId } from "./dom.js";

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

dialog.onclose = () => {
  if (field.validity.valid) sessionStorage.setItem("token", field.value.trim());
  field.value = "";
  session.dispatchEvent(new Event("signed-in"));
};
