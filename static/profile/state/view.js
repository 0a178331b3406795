// The view, which is the same as the query string of the address. A control calls `changeView`, and each part of the page
// then redraws in its `onChange` listener. This module needs no DOM.

import { toQueryString } from "../../common/query.js";

/** @import {ReportPath, Reports} from "../../common/types.js" */

/**
 * @typedef {(view: URLSearchParams, entry: "first" | "new" | "same") => void} WriteAddress `entry` is that of the history
 *
 * @typedef {object} TabRules what a tab makes of the view
 * @property {string} key the `tab` parameter
 * @property {string} name
 * @property {string[]} ignores parameters, or whole stages. The address keeps them for other tabs, and their controls hide.
 * @property {string[]} [controls] those that only some tabs have: `by`, `color`, `rows` and `csv`
 * @property {Record<string, string>} [fixes] parameters that have one value in it, such as its only metric
 */

/** @type {{profileId: string, stages: Record<string, string>, writeAddress: WriteAddress}} */
let setting;
/** @type {TabRules[]} */
export let tabs = [];

/** The stages that decide which samples count, and with what weight. */
export const SAMPLE_STAGES = ["input", "filters", "selection"];
/** Those stages, and the one that decides how frames are named and merged. */
export const FRAME_STAGES = [...SAMPLE_STAGES, "frames"];
export const GRAPH_STAGES = [...FRAME_STAGES, "groups", "paths"];
/** For `apiPath`, to leave the time range out. */
export const WHOLE_TIME = { from: null, to: null };

const REST_MILLISECONDS = 150;

export let view = new URLSearchParams();
/** @type {(() => void)[]} */
const listeners = [];
let lastGesture = "";
/** Is not 0 while the address lags behind the view, during a gesture. */
let addressTimer = 0;

/** @param {string} query */
function parsed(query) {
  const params = new URLSearchParams(query);
  params.delete("names", "2");
  if (params.has("base_label") && !params.has("base")) params.set("base", setting.profileId);
  params.sort();
  return params;
}

/** @param {typeof setting & {query: string}} given */
export function openView(given) {
  setting = given;
  view = parsed(given.query);
  setting.writeAddress(view, "first");
}

/** @param {TabRules[]} offered */
export const offerTabs = (offered) => void (tabs = offered);

/** @param {string} query a view from the browser's history */
export function restoreView(query) {
  clearTimeout(addressTimer);
  addressTimer = 0;
  lastGesture = "";
  view = parsed(query);
  announceChange();
}

/** @param {() => void} listener runs after every change */
export const onChange = (listener) => void listeners.push(listener);

/** Whether the latest change is a step of a gesture that moves the time range or the graph's window, many times a second. */
let isMovingRange = false;

/**
 * Like `onChange`, for parts that are too costly to redraw at every step of zooming or panning. During
 * such a gesture the listener runs only after a pause.
 * @param {() => void} listener
 */
export function onChangeAtRest(listener) {
  let timer = 0;
  onChange(() => {
    clearTimeout(timer);
    if (isMovingRange) timer = setTimeout(listener, REST_MILLISECONDS);
    else listener();
  });
}

export function announceChange() {
  for (const listener of listeners) listener();
}

/** @param {"new" | "same"} entry */
function writeAddress(entry) {
  clearTimeout(addressTimer);
  addressTimer = 0;
  setting.writeAddress(view, entry);
}

/** @typedef {Record<string, string | string[] | null>} Changes null or "" removes a parameter */

/** @param {Changes} changes */
function viewWith(changes) {
  const next = new URLSearchParams(view);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const item of [value].flat()) if (item) next.append(name, item);
  }
  // A new `frame` ends the timeline's selection of a block, and a new `sort` starts in its normal direction.
  if ("frame" in changes && !("block" in changes)) next.delete("block");
  if ("sort" in changes && !("reverse" in changes)) next.delete("reverse");
  // The model's structure hides the host's functions, and with them every line of source.
  const has = (/** @type {string} */ name, /** @type {string} */ value) => [changes[name]].flat().includes(value);
  const leadsToHost = "tab" in changes && (has("metric", "gpu_idle") || has("metric", "host_time"));
  if (leadsToHost || has("tab", "source") || has("by", "line") || has("lines", "true"))
    next.delete("preset", "model_structure");
  if ("base" in changes && !("base_label" in changes)) next.delete("base_label");
  // The window and the call tree's row are within the zoomed frame.
  if ("focus" in changes) for (const name of ["window", "row"]) if (!(name in changes)) next.delete(name);
  next.sort();
  return next;
}

/**
 * An address without a view opens a link's stored view, or the view that reads best. So a plain view is written with
 * `names=2`, the default level.
 * @param {URLSearchParams} params
 */
export function queryOf(params) {
  const isPlain = [...params.keys()].every((name) => name === "base");
  return [toQueryString(params), isPlain && "names=2"].filter(Boolean).join("&");
}

/**
 * The page's address after some changes.
 * @param {Changes} changes
 */
export const addressWith = (changes) => `?${queryOf(viewWith(changes))}`;

/**
 * Corrects the view without adding an entry to the browser's history.
 * @param {Changes} changes
 */
export function amendView(changes) {
  view = viewWith(changes);
  writeAddress("same");
  announceChange();
}

/**
 * Changes the view, and adds an entry to the browser's history.
 * @param {Changes} changes
 * @param {string} [gesture] consecutive changes with the same gesture, such as "search" while typing, share one entry
 */
export function changeView(changes, gesture = "") {
  const next = viewWith(changes);
  if (String(next) === String(view)) return;
  const continues = gesture && gesture === lastGesture;
  if (addressTimer && !continues) writeAddress("same");
  view = next;
  lastGesture = gesture;
  // Browsers limit how often a page may change its address, so a gesture writes it at most every 350 ms.
  if (continues) addressTimer ||= setTimeout(() => writeAddress("same"), 350);
  else writeAddress("new");
  isMovingRange = gesture === "range" || gesture === "window";
  announceChange();
  isMovingRange = false;
}

/**
 * The values of a repeating parameter, with `value` added if `isOn` and removed otherwise.
 * @param {string} name
 * @param {string} value
 * @param {boolean} isOn
 */
export const toggledValues = (name, value, isOn) => [
  ...view.getAll(name).filter((old) => old !== value),
  ...(isOn ? [value] : []),
];

/** @param {string} name */
export const isFlagOn = (name) => view.get(name) === "true";

export const nameLevel = () => view.get("names") ?? "2";

/** The tab that the view names, or the flame graph if the profile has no such tab. */
export const openTab = () =>
  tabs.find(({ key }) => key === view.get("tab")) ??
  /** @type {TabRules} */ (tabs.find(({ key }) => key === "flamegraph"));

export const tabKey = () => openTab().key;

/**
 * @param {string[]} list parameters and stages
 * @param {string} name a parameter
 */
const holds = (list, name) => list.includes(name) || list.includes(setting.stages[name]);

/** @param {string} name a parameter, or a control */
export function tabUses(name) {
  const { ignores, controls = [] } = openTab();
  return ["by", "color", "rows", "csv"].includes(name) ? controls.includes(name) : !holds(ignores, name);
}

/** What a row of the function table is: a function, line, file or binary. Without `by`, the `lines` flag decides. */
export const tableGranularity = () => view.get("by") ?? (isFlagOn("lines") ? "line" : "function");

/**
 * The view without the parameters that the open tab ignores. For example, the address keeps `invert` while the function
 * table is open, so that the flame graph is still inverted when the user returns to it.
 *
 * Every request is built from this view, so that the strip, side bar, details and exports agree with the tab.
 */
export function effectiveView() {
  const effective = new URLSearchParams([...view].filter(([name]) => tabUses(name)));
  if (tabUses("by") && tableGranularity() === "line") effective.set("lines", "true");
  for (const [name, value] of Object.entries(openTab().fixes ?? {})) effective.set(name, value);
  return effective;
}

/**
 * The API path of one of this profile's routes, with a query taken from the effective view.
 * @template {keyof Reports} Route
 * @param {Route} route
 * @param {string[]} names the parameters, or whole stages, to take from the view
 * @param {Record<string, string | number | string[] | null>} [extra] replaces the view's values; null omits a parameter
 * @returns {ReportPath<Reports[Route]>}
 */
export function apiPath(route, names, extra = {}) {
  const params = new URLSearchParams([...effectiveView()].filter(([name]) => holds(names, name) && !(name in extra)));
  for (const [name, value] of Object.entries(extra)) {
    for (const item of [value].flat()) if (item !== null && item !== "") params.append(name, String(item));
  }
  return /** @type {any} */ (`/profiles/${setting.profileId}/${route}?${toQueryString(params)}`);
}

/**
 * Whether a frame's key stands for an operator with certain shapes. Such a key's position starts with a mark.
 * @param {string} key
 */
export const isShapesKey = (key) => /-5000[0-9a-f]{12}$/.test(key);

/**
 * Whether a frame's key stands for one line or address, and not for a whole function.
 * @param {string} key
 */
export const isLineKey = (key) => key.includes("-") && !isShapesKey(key);
