// Requests to the server. Paths are relative, so that a proxy may serve the app under any folder.
import { complain } from "./dom.js";

// It is aborted when the page changes, so that a late answer cannot draw over the next one.
let view = new AbortController();

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status It is 0 if the server could not be reached.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function startView() {
  view.abort();
  view = new AbortController();
}

/** @type {() => AbortSignal} */
export const viewSignal = () => view.signal;

/** Shows the page that the address names anew. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** @type {(milliseconds: number, signal: AbortSignal) => Promise<void>} */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

/** @type {(path: string, method?: string, body?: unknown, own?: AbortSignal) => Promise<Response>} */
export async function call(path, method = "GET", body = undefined, own = undefined) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}`, "Content-Type": "application/json" };
  const signal = AbortSignal.any(own ? [view.signal, own] : [view.signal]);
  const response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body), signal }).catch(() => null);
  signal.throwIfAborted();
  if (response?.ok) return response;
  if (!response) throw new Refusal("The server cannot be reached.", 0);
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (response.status === 401) {
    // The address and the drafts stay, so signing in again leads back to the same place.
    delete sessionStorage.token;
    reload();
    complain(error);
    signal.throwIfAborted();
  }
  throw new Refusal(error, response.status);
}

/** @type {<T>(path: string, method?: string, body?: unknown, own?: AbortSignal) => Promise<T>} */
export const ask = async (...request) => (await call(...request)).json();

/**
 * Gives `null` for something that has been deleted.
 * @type {<T>(path: string) => Promise<T | null>}
 */
export async function askIfThere(path) {
  try {
    return await ask(path);
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  }
}

/** @type {(values: Record<string, string | null | undefined>) => string} */
export function query(values) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) if (value) parameters.set(name, value);
  return parameters.size ? `?${parameters}` : "";
}

/**
 * Draws what `read` gives, and again whenever that changes, until the page does.
 * @type {<T>(read: () => Promise<T>, draw: (value: T) => void) => Promise<void>}
 */
export async function keepCurrent(read, draw) {
  const [signal, first] = [view.signal, await read()];
  let shown = JSON.stringify(first);
  draw(first);
  const refresh = async () => {
    const value = document.hidden ? null : await read().catch(() => null);
    if (signal.aborted) return;
    if (value && JSON.stringify(value) !== shown) keepingFocus(() => draw(value));
    shown = value ? JSON.stringify(value) : shown;
    setTimeout(refresh, 2000);
  };
  setTimeout(refresh, 2000);
}

/** @type {(redraw: () => void) => void} */
function keepingFocus(redraw) {
  const focused = document.activeElement?.outerHTML;
  redraw();
  const same = [...document.querySelectorAll("main a, main button")].find((element) => element.outerHTML === focused);
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}
