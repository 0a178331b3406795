// The view, which is the address's query string and nothing else.

import { headers } from "../common/api.js";
import { find } from "../common/dom.js";

/** @import {Preset, Profile} from "../common/types.js" */

/**
 * @type {{profile: Profile, presets: Preset[], view: string, notices: string[], bearer: string | null, site: string,
 *   is_closed: boolean, may_change: boolean, has_kernels: boolean, has_files: boolean, duration: number}}
 */
export const boot = JSON.parse(find("#app").dataset.boot ?? "");
if (boot.bearer) headers.authorization = `Bearer ${boot.bearer}`;

/** The parameters that choose samples, and those that also shape frames. */
export const SAMPLES = ["metric", "preset", "filter", "label", "from", "to", "base", "normalize"];
export const FRAMES = [...SAMPLES, "names", "lines", "collapse"];

export let view = new URLSearchParams(boot.view);
/** @type {(() => void)[]} */
const listeners = [];
let lastGesture = "";
let addressTimer = 0;

/** @param {() => void} listener runs after every change */
export const onChange = (listener) => void listeners.push(listener);

/** Whether the latest change is a step of a gesture that moves the time range, many times a second. */
let isMoving = false;

/** @param {() => void} listener is for a part that does not depend on the time range */
export const onChangeAtRest = (listener) => onChange(() => void (isMoving || listener()));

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

/**
 * @param {Record<string, string | string[] | null>} values null or "" removes a parameter
 * @param {string} [gesture] changes in a row with the same gesture, such as typing, are one step back
 */
export function change(values, gesture = "") {
  const next = new URLSearchParams(view);
  for (const [name, value] of Object.entries(values)) {
    next.delete(name);
    for (const one of [value].flat()) if (one) next.append(name, one);
  }
  next.sort();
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

/**
 * A route of this profile, with the named part of the view.
 * @param {string} route
 * @param {string[]} names
 * @param {Record<string, string | number | string[] | null>} [extra] wins over the view
 */
export function pathTo(route, names, extra = {}) {
  const params = new URLSearchParams([...view].filter(([name]) => names.includes(name) && !(name in extra)));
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
});

/** @param {string} key of a frame */
export const namesLine = (key) => key.includes("-");
