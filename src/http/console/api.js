// Asking the instance that served this page.

import { signOut, token } from "./session.js";

/**
 * @template T
 * @typedef {{items: T[], total: number, nextCursor: string | null}} Page
 */
/**
 * @typedef {object} KafkaRecord
 * @property {string} topic
 * @property {string | null} [key]
 * @property {string} [key_base64]
 * @property {unknown[]} headers
 * @property {string | null} [payload]
 * @property {string} [payload_base64]
 */
/** @typedef {{code: string, severity: string, subject: string | null, cause: string, remedy: string, since: string | null}} Problem */
/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} now
 * @property {string} startedAt
 * @property {number} generation
 * @property {boolean} routing
 * @property {string | null} severity
 * @property {Problem[]} problems
 * @property {string} group
 * @property {Record<string, string>} prefixes
 * @property {string[]} inputs
 * @property {string[]} warnings
 * @property {number | null} lag
 * @property {{topic: string, partition: number, state: string, offset: number | null, lag: number | null, detail: string | null}[]} partitions
 */

/** The instance has answered, and said no. */
export class Refusal extends Error {
  /** @param {{code: string, message: string, recovery?: string}} error */
  constructor({ code, message, recovery }) {
    super(`${message.replace(/^[a-z](?!\S*:)/, (first) => first.toUpperCase())}. ${recovery ?? ""}`.trim());
    this.code = code;
  }
}

/** No answer has come from the instance. */
export class Silence extends Error {}

/**
 * @param {string} path under /v1
 * @param {Record<string, string | number | null | undefined>} query empty values are left out
 * @param {{signal: AbortSignal, seconds?: number, body?: string}} options with a body it is a POST
 * @returns {Promise<any>}
 */
export async function ask(path, query, { signal, seconds = 15, body }) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])));
  const [sent, timeout] = [token(), AbortSignal.timeout(seconds * 1000)];
  const headers = new Headers(sent ? { authorization: `Bearer ${sent}` } : {});
  const method = body === undefined ? "GET" : "POST";
  const silence = () => new Silence(timeout.aborted ? `It has not answered within ${seconds} seconds.` : "The connection has failed.");
  const answer = await fetch(`v1/${path}?${search}`, { method, headers, body, signal: AbortSignal.any([signal, timeout]) }).catch(() => null);
  const content = await answer?.json().catch(() => null);
  signal.throwIfAborted();
  if (!answer || timeout.aborted) throw silence();
  if (answer.ok && content) return content;
  if (typeof content?.error?.message !== "string") {
    throw new Silence(`Something else, such as a proxy, answers in its place, with the status ${answer.status}.`);
  }
  if (answer.status === 401 && sent === token()) signOut(sent !== null);
  throw new Refusal(content.error);
}

/** @param {unknown} error */
export function describe(error) {
  if (error instanceof Refusal) return error.message;
  if (error instanceof Silence) return `The instance is unreachable. ${error.message}`;
  throw error;
}

/**
 * Makes a loader of which only the latest call counts.
 * @param {AbortSignal} left
 * @param {(signal: AbortSignal) => Promise<unknown>} load
 * @param {(cause: string) => unknown} failed
 */
export function latest(left, load, failed) {
  let running = new AbortController();
  return async () => {
    running.abort();
    running = new AbortController();
    const signal = AbortSignal.any([left, running.signal]);
    try {
      await load(signal);
    } catch (error) {
      if (!signal.aborted) failed(describe(error));
    }
  };
}

/**
 * Loads now and then again, while the tab is in sight and until the reader leaves the view.
 * @param {AbortSignal} left
 * @param {number} seconds
 * @param {() => Promise<unknown>} load
 */
export async function repeat(left, seconds, load) {
  /** @type {(value?: unknown) => void} */
  let wake = () => {};
  document.addEventListener("visibilitychange", () => wake(), { signal: left });
  for (let first = true; !left.aborted; first = false) {
    if (first || !document.hidden) await load();
    await new Promise((resolve) => setTimeout((wake = resolve), seconds * 1000));
  }
}
