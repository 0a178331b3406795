// The History page's state, which is the query string of its address.

import { toQueryString } from "../common/query.js";

/** The parameters that a profile opened from this page takes along. */
const PROFILE_PARAMS = ["metric", "preset", "filter", "names", "steps"];
const HISTORY_PARAMS = [...PROFILE_PARAMS, "tag", "since", "until", "limit", "search", "function"];
const MILLISECONDS_PER_HOUR = 3_600_000;

export let view = new URLSearchParams(location.search);
/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener runs after every change */
export const onChange = (listener) => void listeners.push(listener);

export function announceChange() {
  for (const listener of listeners) listener();
}

/**
 * @param {Record<string, string | string[] | null>} changes null or "" removes a parameter
 * @param {"pushState" | "replaceState"} [method]
 */
export function changeView(changes, method = "pushState") {
  for (const [name, value] of Object.entries(changes)) {
    view.delete(name);
    for (const item of [value].flat()) if (item) view.append(name, item);
  }
  history[method](null, "", location.pathname + (view.size ? `?${toQueryString(view)}` : ""));
  announceChange();
}

/** @param {string[]} names */
const pick = (names) => new URLSearchParams([...view].filter(([name]) => names.includes(name)));

export const profileParams = () => pick(PROFILE_PARAMS);

/** The API's parameters for the view. `last=HOURS` becomes a start that is so long before this minute. */
export function historyParams() {
  const params = pick(HISTORY_PARAMS);
  const start = new Date(Date.now() - Number(view.get("last") ?? NaN) * MILLISECONDS_PER_HOUR);
  if (start.setUTCSeconds(0, 0) > 0) params.set("since", start.toISOString().replace(".000", ""));
  return params;
}

addEventListener("popstate", () => {
  view = new URLSearchParams(location.search);
  announceChange();
});
