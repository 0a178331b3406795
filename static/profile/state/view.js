// The view, which is the address's query string and nothing else.

import { headers } from "../../common/api.js";
import { debounced, find } from "../../common/dom.js";

/** @import {Preset, Profile} from "../../common/types.js" */

/**
 * @type {{profile: Profile, presets: Preset[], view: string, notices: string[], bearer: string | null, site: string,
 *   is_closed: boolean, may_change: boolean, has_kernels: boolean, has_files: boolean, duration: number}}
 */
export const boot = JSON.parse(find("#app").dataset.boot ?? "");
if (boot.bearer) headers.authorization = `Bearer ${boot.bearer}`;

/** The parameters that choose samples, and those that also shape frames. */
export const SAMPLES = ["metric", "preset", "filter", "label", "from", "to", "base", "normalize"];
export const FRAMES = [...SAMPLES, "names", "lines", "collapse"];
export const FRAMES_AT_ANY_TIME = FRAMES.filter((name) => name !== "from" && name !== "to");

const REST_MILLISECONDS = 150;

export let view = new URLSearchParams(boot.view);
/** @type {(() => void)[]} */
const listeners = [];
let lastGesture = "";
let addressTimer = 0;

/** @param {() => void} listener runs after every change */
export const onChange = (listener) => void listeners.push(listener);

/** Whether the latest change is a step of a gesture that moves the time range, many times a second. */
let isMoving = false;

/** @param {() => void} listener runs after every change, but only at the end of such a gesture */
export function onChangeAtRest(listener) {
  const afterPause = debounced(listener, REST_MILLISECONDS);
  onChange(() => (isMoving ? afterPause() : listener()));
}

export function announce() {
  for (const listener of listeners) listener();
}

/**
 * @param {URLSearchParams} params
 * @returns {string} with the signs that a query may hold left readable
 */
export const spell = (params) => String(params).replace(/%(3A|2C|2F|40)/g, decodeURIComponent);

/** @param {"pushState" | "replaceState"} how */
function writeAddress(how) {
  clearTimeout(addressTimer);
  addressTimer = 0;
  // A short link without a query means its stored view, so an empty view must say something.
  const query = spell(view) || (location.pathname.includes("/s/") ? "names=2" : "");
  history[how](String(view), "", location.pathname + (query && `?${query}`));
}

/** @typedef {Record<string, string | string[] | null>} Changes null or "" removes a parameter */

/** @param {Changes} changes */
function changed(changes) {
  const next = new URLSearchParams(view);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const one of [value].flat()) if (one) next.append(name, one);
  }
  // A block belongs to the selection that it was made with, and a reversal to the order that it reverses.
  if ("frame" in changes && !("block" in changes)) next.delete("block");
  if ("sort" in changes && !("reverse" in changes)) next.delete("reverse");
  next.sort();
  return next;
}

/** @param {Changes} changes correct the current view, and are no step back of their own */
export function amend(changes) {
  view = changed(changes);
  writeAddress("replaceState");
  announce();
}

/**
 * @param {Changes} changes
 * @param {string} [gesture] changes in a row with the same gesture, such as typing, are one step back
 */
export function change(changes, gesture = "") {
  const next = changed(changes);
  if (String(next) === String(view)) return;
  const continues = gesture && gesture === lastGesture;
  if (addressTimer && !continues) writeAddress("replaceState");
  [view, lastGesture] = [next, gesture];
  // Browsers allow only so many changes of the address a second.
  if (continues) addressTimer ||= setTimeout(() => writeAddress("replaceState"), 350);
  else writeAddress("pushState");
  isMoving = gesture === "range";
  announce();
  isMoving = false;
}

/**
 * A repeating parameter's values, with or without one.
 * @param {string} name
 * @param {string} value
 * @param {boolean} isOn
 */
export const toggled = (name, value, isOn) => [
  ...view.getAll(name).filter((old) => old !== value),
  ...(isOn ? [value] : []),
];

/** @param {string} name */
export const isOn = (name) => view.get(name) === "true";

export const level = () => view.get("names") ?? "2";

export const tabKey = () => view.get("tab") ?? "flamegraph";

/** What the function table has a row for. Until that is chosen, it follows the graph. */
export const tableRows = () => view.get("by") ?? (isOn("lines") ? "line" : "function");

/**
 * The view as the open tab shows it. The address also keeps what belongs to other tabs, for the way back to them.
 * Every request is made from this, so that the strip, the side bar, the details and the exports agree with the tab.
 */
export function shownView() {
  const [shown, tab] = [new URLSearchParams(view), tabKey()];
  const hasKernelTable = tab === "kernels" && boot.has_kernels;
  if (tab !== "flamegraph") for (const name of ["invert", "focus"]) shown.delete(name);
  if (tab !== "flamegraph" && !hasKernelTable) shown.delete("group");
  if (tab === "functions" || hasKernelTable) for (const name of ["lines", "collapse"]) shown.delete(name);
  if (tab !== "functions") shown.delete("by");
  if (tab === "functions" && tableRows() === "line") shown.set("lines", "true");
  if (hasKernelTable) shown.set("metric", "gpu_time");
  return shown;
}

/**
 * A route of this profile, with the named part of the shown view.
 * @param {string} route
 * @param {string[]} names
 * @param {Record<string, string | number | string[] | null>} [extra] wins over the view
 */
export function pathTo(route, names, extra = {}) {
  const params = new URLSearchParams([...shownView()].filter(([name]) => names.includes(name) && !(name in extra)));
  for (const [name, value] of Object.entries(extra)) {
    for (const one of [value].flat()) if (one !== null && one !== "") params.append(name, String(one));
  }
  return `/profiles/${boot.profile.id}/${route}?${spell(params)}`;
}

view.sort();
history.replaceState(String(view), "");
addEventListener("popstate", ({ state }) => {
  clearTimeout(addressTimer);
  [view, lastGesture, addressTimer] = [new URLSearchParams(state ?? location.search), "", 0];
  announce();
  reloadIfTakenAway();
});

/** Since a view was last shown, its reader may have signed out, or its link or its profile may have gone. */
async function reloadIfTakenAway() {
  const reply = await fetch(location.pathname, { method: "HEAD" }).catch(() => null);
  if (reply?.redirected || [401, 403, 404, 410].includes(reply?.status ?? 0)) location.reload();
}

/** @param {string} key of a frame */
export const namesLine = (key) => key.includes("-");
