// Pages say what they need while they are drawn. This fetches it, keeps it fresh, and has them drawn again.

import { filter, queryOf } from "./route.js";

/** @typedef {Resource<unknown> & {slot: string, every: number, due: number, used: boolean, load: () => Promise<void>, request?: AbortController}} Entry */

const patienceMs = 60_000;
const entries = /** @type {Map<string, Entry>} */ (new Map());
let redraw = () => {};

// Never a cookie, which the browser would also send for other sites' pages.
export const token = () => sessionStorage.getItem("weir.token") ?? "";

/** @param {string} secret */
export function setToken(secret) {
  sessionStorage.setItem("weir.token", secret);
  for (const entry of entries.values()) entry.request?.abort();
  entries.clear();
  redraw();
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 * @returns {Promise<Resource<unknown>>}
 */
async function get(url, signal) {
  if (/[^ -~]/.test(token())) return { error: "A token has only ASCII characters.", status: 401 };
  try {
    const response = await fetch(url, {
      headers: token() ? { Authorization: `Bearer ${token()}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]),
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    const body = isJson ? await response.json() : await response.text();
    if (!response.ok) return { error: isJson ? body.error : body.trim(), status: response.status };
    // A header's bytes are UTF-8, which browsers take for Latin-1.
    const warning = Uint8Array.from(response.headers.get("Weir-Warning") ?? "", (c) =>
      c.charCodeAt(0),
    );
    return { data: body, warning: new TextDecoder().decode(warning), status: response.status };
  } catch {
    return { error: "The node does not answer.", status: 0 };
  }
}

/**
 * @template {keyof Routes} Path
 * @param {Path} path
 * @param {Want<Routes[Path]>} [want]
 * @returns {Resource<Routes[Path]>}
 */
export function use(path, { subject = "", query = {}, every = 2000, follow, fold } = {}) {
  const place = subject ? `${path}/${encodeURIComponent(subject)}` : path;
  const url = place + queryOf(query);
  let found = entries.get(url);
  if (!found) {
    // While a filter changes, the last answer stays on show.
    const slot = `${place} ${query.by}`;
    const last = fold
      ? undefined
      : [...entries.values()].find((other) => other.slot === slot && !other.used);
    const load = async () => {
      const before = /** @type {Routes[Path] | undefined} */ (entry.data);
      const request = (entry.request = new AbortController());
      const answer = await get(
        place + queryOf({ ...query, ...(before && follow?.(before)) }),
        request.signal,
      );
      if (request.signal.aborted) return;
      const latest = /** @type {Routes[Path] | undefined} */ (answer.data);
      const outlasts = !entry.stale && (answer.status === 0 || answer.status === 503);
      entry.data =
        latest && before && fold
          ? fold(before, latest)
          : (latest ?? (outlasts ? before : undefined));
      if (latest) entry.answeredAt = Date.now();
      entry.due = Date.now() + (answer.error ? Math.min(every, 3000) : every);
      Object.assign(entry, { error: answer.error, warning: answer.warning, status: answer.status });
      Object.assign(entry, { stale: false, request: undefined });
      redraw();
    };
    /** @type {Entry} */
    const entry = { data: last?.data, stale: Boolean(last), slot, every, due: 0, used: true, load };
    entries.set(url, (found = entry));
    void load();
  }
  found.used = true;
  return /** @type {Resource<Routes[Path]>} */ (found);
}

/** Fetches again what is due, or else all. */
export function refresh(all = false) {
  for (const entry of entries.values()) {
    const isDue =
      entry.due <= Date.now() && !document.hidden && (filter("live") !== "off" || entry.error);
    if (!entry.request && (all || isDue)) void entry.load();
  }
}

/**
 * Runs `draw` now and after each answer, and drops what it no longer uses.
 * @param {() => void} draw
 */
export function keepDrawn(draw) {
  const drawNow = () => {
    for (const entry of entries.values()) entry.used = false;
    draw();
    for (const [url, entry] of entries) {
      if (entry.used) continue;
      entry.request?.abort();
      entries.delete(url);
    }
  };
  let timer = 0;
  redraw = () => {
    timer ||= setTimeout(() => {
      timer = 0;
      drawNow();
    }, 15);
  };
  setInterval(refresh, 250);
  drawNow();
  return drawNow;
}
