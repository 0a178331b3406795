// What can be done with a frame, from its menu or its details.

import { copyName } from "./name.js";
import { withoutSource } from "./source_lines.js";
import { boot, change, level, namesLine, toggled, view } from "./view.js";

/**
 * @import {Frame} from "../common/types.js"
 * @import {Item} from "./menu.js"
 */

/** @param {string} filter */
const addFilter = (filter) => change({ filter: toggled("filter", filter, true) });

/** The function table can have a row for each line, file or library. */
export const rowsOfTab = () => (view.get("tab") === "functions" && view.get("by")) || "function";

export const isFunction = () => !["file", "binary"].includes(rowsOfTab());

/**
 * The field and value by which a filter names a frame, if one can.
 * @param {Frame} frame
 */
function subject({ key, name, file, binary }) {
  const value = isFunction() ? key : (file ?? binary);
  return value && name !== "(all frames hidden)"
    ? { field: isFunction() ? `key${level()}` : rowsOfTab(), value }
    : null;
}

/**
 * The view's filters, changed to leave the kernels that a frame on the host launches.
 * @param {Frame} frame
 */
export function kernelFilters(frame) {
  const named = boot.has_kernels && frame.kind !== "gpu" && subject(frame);
  if (!named) return null;
  const through = `stack:${named.field}:equal:${named.value}`;
  return [...new Set([...withoutSource(), through])];
}

/**
 * @param {Frame & {self?: number}} frame
 * @returns {Item[]} the one that leads to the open tab has no action
 */
export function actionsFor(frame) {
  const { key, binary, file, kind, self } = frame;
  const [named, filter, tab] = [subject(frame), kernelFilters(frame), view.get("tab") ?? "flamegraph"];
  const isLine = namesLine(key);
  /** @type {(label: string, target: string, values: Record<string, string | string[] | null>) => Item} */
  const leadTo = (label, target, values) => [
    label,
    target === tab ? null : () => change({ tab: target === "flamegraph" ? null : target, sort: null, ...values }),
  ];
  const selection = { frame: key, ...(isLine && { lines: "true" }) };
  // Only a frame with weight of its own is a root of the inverted graph.
  const zoom = self === 0 ? { invert: null, focus: null } : { invert: "true", focus: key };
  const thing = kind === "gpu" ? "kernel" : isLine ? "line" : "function";
  /** @type {(Item | false | null | undefined | "")[]} */
  const items = [
    filter && leadTo("Show its kernels", "kernels", { filter, frame: null, search: null, by: null }),
    isFunction() && leadTo("Show in graph", "flamegraph", { ...zoom, ...selection }),
    // Without those filters, a source line stands between its modules and its kernels.
    isFunction() && leadTo("Show callers and callees", "callers", { ...selection, filter: withoutSource() }),
    named && isFunction() && [`Hide this ${thing}`, () => addFilter(`frame:${named.field}:not_equal:${named.value}`)],
    binary && ["Hide this library", () => addFilter(`frame:binary:not_equal:${binary}`)],
    file && ["Hide this file", () => addFilter(`frame:file:not_equal:${file}`)],
    file && ["Show only this file", () => addFilter(`frame:file:equal:${file}`)],
    named && ["Keep only stacks through here", () => addFilter(`stack:${named.field}:equal:${named.value}`)],
    named && ["Drop stacks through here", () => addFilter(`stack:${named.field}:not_equal:${named.value}`)],
    ["Copy name", () => copyName(frame), "y"],
  ];
  return items.flatMap((item) => (item ? [item] : []));
}
