// What can be done with a frame, from its menu or its details.

import { attempt } from "../common/dialog.js";
import { copyName } from "./name.js";
import { hasSourceLines, withoutSourceLineFilters } from "./source_lines.js";
import { setStepName, stepNameOf } from "./state/steps.js";
import {
  changeView,
  isFlagOn,
  nameLevel,
  isLineKey,
  isShapesKey,
  effectiveView,
  tabKey,
  toggledValues,
  view,
} from "./state/view.js";
import { boot } from "./state/boot.js";

/**
 * @import {Frame} from "../common/types.js"
 * @import {MenuItem} from "./controls/menu.js"
 * @import {Changes} from "./state/view.js"
 */

/** @param {string} filter */
const addFilter = (filter) => changeView({ filter: toggledValues("filter", filter, true) });

/** @type {Record<string, string>} */
const NOUNS = { file: "file", binary: "library", group: "group" };

/**
 * What the page calls a frame, as in "Hide this kernel".
 * @param {Frame} frame
 */
export const nounFor = ({ stands_for: standsFor, kind, key }) =>
  NOUNS[standsFor ?? ""] ?? (kind === "gpu" ? "kernel" : isLineKey(key) ? "line" : "function");

/**
 * The field, match and value with which a filter matches this frame. Null for a group or "(all frames hidden)", which no
 * filter can match.
 * @param {Frame} frame
 */
function filterSubject({ key, name, file, binary, stands_for: standsFor }) {
  if (standsFor === "group" || name.startsWith("(all frames hidden)")) return null;
  const place = file ?? binary;
  if (standsFor && place) return { field: standsFor, match: "equal", value: place };
  // A key names only one of the numbered siblings that a frame merges.
  const [, stem, note] = (isFlagOn("merge_numbered") && /^(.+?[_#. -])\*( \(.*\))?(?::\d+)?$/.exec(name)) || [];
  if (!stem) return { field: `key${nameLevel()}`, match: "equal", value: key };
  const escaped = (text = "") => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return { field: `name${nameLevel()}`, match: "matches", value: `^${escaped(stem)}\\d+${escaped(note)}$` };
}

/**
 * The filter that keeps only the stacks through a frame, or null if no filter can match the frame.
 * @param {Frame} frame
 */
export function stacksThroughFilter(frame) {
  const named = filterSubject(frame);
  return named && `stack:${named.field}:${named.match}:${named.value}`;
}

/**
 * The filters that narrow the view to the kernels that a host frame launches. Null if the frame cannot launch any.
 * @param {Frame} frame
 */
export function kernelFilters(frame) {
  const through = boot.has_kernels && (frame.kind !== "gpu" || frame.stands_for) && stacksThroughFilter(frame);
  return through ? [...new Set([...withoutSourceLineFilters(), through])] : null;
}

/**
 * The `metric` parameter for a view of kernels: `launches` if that is the current metric, and otherwise `gpu_time`.
 * Null stands for `gpu_time` where that is the profile's default.
 */
export function deviceMetric() {
  const metric = effectiveView().get("metric") ?? boot.profile.default_metric;
  if (metric === "launches") return metric;
  return boot.profile.default_metric === "gpu_time" ? null : "gpu_time";
}

/**
 * The graph of the device work of one row of the operators.
 * @param {string} key
 * @returns {Changes}
 */
export const operatorInGraph = (key) => ({
  tab: null,
  sort: null,
  invert: null,
  focus: null,
  search: null,
  frame: key,
  metric: deviceMetric(),
  shapes: isShapesKey(key) ? "true" : null,
  filter: toggledValues("filter", `stack:key${nameLevel()}:equal:${key}`, true),
});

/**
 * Leaves nothing but operators between a kernel and the line that launched it.
 * @returns {Changes}
 */
function launchingLines() {
  const plumbing = ["cuda", "rocm", "python", "pytorch"].map((part) => `hide_${part}_internals`);
  const kept = view.getAll("preset").filter((key) => key !== "model_structure");
  return { lines: "true", preset: [...new Set([...kept, ...plumbing])] };
}

/** @typedef {Frame & {self?: number, base_self?: number}} WeightedFrame */

/**
 * An item that opens a tab. If that tab is already open, the item has no action.
 * @param {string} label
 * @param {string} tab
 * @param {Changes} changes
 * @returns {MenuItem}
 */
function tabItem(label, tab, changes) {
  const open = () => changeView({ tab: tab === "flamegraph" ? null : tab, sort: null, ...changes });
  return { label, action: tab === tabKey() ? null : open };
}

/**
 * The items that show a frame in another tab.
 * @param {WeightedFrame} frame
 * @returns {MenuItem[]}
 */
function tabItems(frame) {
  const { key, part, kind, self, stands_for: standsFor } = frame;
  const selection = {
    frame: part ?? key,
    ...(!standsFor && { lines: isLineKey(key) ? "true" : null }),
    ...(isShapesKey(key) && { shapes: "true" }),
    ...(boot.has_kernels && kind === "gpu" && !standsFor && { metric: deviceMetric() }),
  };
  // A frame with self weight is in the first row of the inverted graph, so its key alone is a call path to zoom to.
  // Groups would take that row, so they are turned off. Any other frame is only selected, in the normal graph.
  /** @type {Changes} */
  const zoom =
    self === 0 && !frame.base_self
      ? { invert: null, focus: null }
      : { invert: "true", focus: part ?? key, group: null };
  const items = [];
  const filter = kernelFilters(frame);
  if (filter) items.push(tabItem("Show its kernels", "kernels", { filter, frame: null, search: null, by: null }));
  const toLine = kind === "gpu" && hasSourceLines ? launchingLines() : {};
  const inGraph =
    tabKey() === "operators" && boot.form !== "file" ? operatorInGraph(key) : { ...zoom, ...selection, ...toLine };
  if (!standsFor) items.push(tabItem("Show in graph", "flamegraph", inGraph));
  if (boot.form === "file") return items;
  // The source line filters hide modules and kernels, which are a source line's callers and callees.
  items.push(tabItem("Show callers and callees", "callers", { ...selection, filter: withoutSourceLineFilters() }));
  if (boot.has_lines && standsFor !== "group") items.push(tabItem("Show source", "source", selection));
  return items;
}

/**
 * The items that add a filter.
 * @param {Frame} frame
 */
function filterItems(frame) {
  const { binary, file } = frame;
  const subject = filterSubject(frame);
  /** @type {MenuItem[]} */
  const items = [];
  /** @type {(label: string, filter: string) => void} */
  const offer = (label, filter) => void items.push({ label, action: () => addFilter(filter) });
  if (subject && !frame.stands_for)
    offer(`Hide this ${nounFor(frame)}`, `frame:${subject.field}:not_${subject.match}:${subject.value}`);
  if (frame.package && frame.origin === "package") {
    const action = () => changeView({ own: toggledValues("own", frame.package ?? "", true) });
    items.push({ label: `Count “${frame.package}” as my code`, action });
  }
  if (binary) offer("Hide this library", `frame:binary:not_equal:${binary}`);
  if (file) {
    offer("Hide this file", `frame:file:not_equal:${file}`);
    offer("Show only this file", `frame:file:equal:${file}`);
  }
  if (subject) {
    offer("Keep only stacks through here", `stack:${subject.field}:${subject.match}:${subject.value}`);
    offer("Drop stacks through here", `stack:${subject.field}:not_${subject.match}:${subject.value}`);
  }
  return items;
}

/**
 * The item that makes each call of a range or a Python function a step.
 * @param {Frame} frame
 * @returns {MenuItem[]}
 */
function stepItems({ key, name, kind, stands_for: standsFor }) {
  const isPlainName = !standsFor && !key.includes("-");
  if (!boot.has_devices || !isPlainName || (kind !== "span" && kind !== "python")) return [];
  const action = () => attempt(() => setStepName(stepNameOf(name), { tab: "overview", frame: null, sort: null }));
  return [{ label: "Use as steps", action }];
}

/**
 * @param {WeightedFrame} frame
 * @returns {MenuItem[]} "Copy name" is always last
 */
export function actionsFor(frame) {
  const copy = { label: "Copy name", action: () => copyName(frame), shortcut: "y" };
  return [...tabItems(frame), ...(boot.form === "file" ? [] : filterItems(frame)), ...stepItems(frame), copy];
}
