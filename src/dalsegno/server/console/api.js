// Talking to the server, and knowing whether it is there.

import { parse, stringify } from "./json.js";

const ROOT = new URL("../api/v1/", import.meta.url);
const TOKEN = `dalsegno token ${ROOT.pathname}`;
const SILENCE = 40_000; // the server sends a heartbeat every 15 s, so a stream this quiet has lost it

export class Refusal extends Error {
  /** @param {number} status 0 if the server was not reached @param {string} kind @param {string} detail */
  constructor(status, kind, detail) {
    super(detail);
    this.status = status;
    this.kind = kind;
  }
}

/** Fires "change" when `state` does, and "acted" after each command, so that views refresh at once. */
export const link = Object.assign(new EventTarget(), { state: "connecting", refusal: "" });

/** @param {"live" | "reconnecting" | "locked"} state */
function report(state) {
  if (link.state === state) return;
  link.state = state;
  link.dispatchEvent(new Event("change"));
}

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (/** @type {string} */ value) => localStorage.setItem(TOKEN, value),
  forget: () => localStorage.removeItem(TOKEN),
};

/** @param {string} id */
export const runPath = (id) => `runs/${encodeURIComponent(id)}`;

function unreachable() {
  report("reconnecting");
  return new Refusal(0, "Unreachable", "The server cannot be reached. Try again once it is back.");
}

/** @param {string} path @param {RequestInit} options */
export async function request(path, options = {}) {
  const headers = new Headers(options.headers);
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await fetch(new URL(path, ROOT), { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : unreachable();
  });
  if (response.ok) {
    report("live");
    return response;
  }
  const problem = await response.json().catch(() => null);
  if (!problem?.error && response.status >= 502) throw unreachable(); // a proxy, speaking for a server that is down
  link.refusal = String(problem?.detail ?? `The server answered ${response.status}.`);
  report(response.status === 401 || (response.status === 403 && path === "me") ? "locked" : "live");
  throw new Refusal(response.status, problem?.error ?? "", link.refusal);
}

/** @param {string} path @param {AbortSignal} [signal] */
export async function get(path, signal) {
  return parse(await (await request(path, { signal })).text());
}

/** @param {string} path @param {Data} [body] @param {string} [method] */
export async function act(path, body = {}, method = "POST") {
  const sent = request(path, { method, body: stringify(body), headers: { "Content-Type": "application/json" } });
  const text = await (await sent).text();
  link.dispatchEvent(new Event("acted"));
  return text ? parse(text) : null;
}

/**
 * A run's events after `seq`, a batch at a time, until the run is at rest.
 * @param {string} id @param {number} seq @param {AbortSignal} signal
 * @returns {AsyncGenerator<RunEvent[]>}
 */
export async function* events(id, seq, signal) {
  const response = await request(`${runPath(id)}/events`, { signal, headers: { "Last-Event-ID": `${seq}` } });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE);
    const { done, value } = await reader
      .read()
      .catch((error) => Promise.reject(signal.aborted ? error : unreachable()))
      .finally(() => clearTimeout(watchdog));
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => parse(line.slice(6)));
  }
}

/**
 * Calls `work` again and again until `signal` aborts: every so often, and at once after a command.
 * @param {() => Promise<void>} work
 * @param {(error: Refusal) => void} failed gets what the server refused; being out of reach shows in `link`
 * @param {AbortSignal} signal
 */
export async function repeat(work, failed, signal, milliseconds = 1500) {
  while (!signal.aborted) {
    const round = new AbortController();
    const options = { signal: round.signal };
    const { promise: again, resolve: wake } = Promise.withResolvers();
    link.addEventListener("acted", wake, options);
    document.addEventListener("visibilitychange", wake, options);
    signal.addEventListener("abort", wake, options);
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Refusal)) {
        if (/** @type {Error} */ (error).name !== "AbortError") reportError(error);
      } else if (error.status && !signal.aborted) failed(error);
    }
    const timer = setTimeout(wake, document.hidden ? 10_000 : milliseconds);
    await again;
    clearTimeout(timer);
    round.abort();
  }
}
