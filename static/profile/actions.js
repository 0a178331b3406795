// What can be done with a frame, from its menu or its details.

import { copyAndSay } from "../common/clipboard.js";
import { change, level, toggled, view } from "./view.js";

/**
 * @import {Frame} from "../common/types.js"
 * @import {Item} from "./menu.js"
 */

/** @param {string} filter */
export const addFilter = (filter) => change({ filter: toggled("filter", filter, true) });

/** @param {string} key may name a line, which a filter cannot */
export const functionKey = (key) => key.split("-")[0];

/** The function table can have a row for each file or library. */
export const rowsOfTab = () => (view.get("tab") === "functions" && view.get("by")) || "function";

/**
 * @param {Frame} frame
 * @returns {Item[]}
 */
export function actionsFor(frame) {
  const { key, binary, file, kind, name } = frame;
  const isFunction = !["file", "binary"].includes(rowsOfTab());
  const place = isFunction ? `key${level()}` : rowsOfTab();
  const value = isFunction ? functionKey(key) : (file ?? binary);
  const tab = view.get("tab") ?? "flamegraph";
  const canFilter = name !== "(all frames hidden)" && value;
  /** @type {(Item | false | null | undefined | "")[]} */
  const items = [
    isFunction &&
      tab !== "flamegraph" && ["Show in graph", () => change({ tab: null, invert: "true", focus: key, frame: key })],
    isFunction && tab !== "callers" && ["Show callers", () => change({ tab: "callers", frame: key })],
    canFilter &&
      isFunction && [
        `Hide this ${kind === "gpu" ? "kernel" : "function"}`,
        () => addFilter(`frame:${place}:not_equal:${value}`),
      ],
    binary && ["Hide this library", () => addFilter(`frame:binary:not_equal:${binary}`)],
    file && ["Hide this file", () => addFilter(`frame:file:not_equal:${file}`)],
    file && ["Show only this file", () => addFilter(`frame:file:equal:${file}`)],
    canFilter && ["Keep only stacks through here", () => addFilter(`stack:${place}:equal:${value}`)],
    canFilter && ["Drop stacks through here", () => addFilter(`stack:${place}:not_equal:${value}`)],
    ["Copy name", () => copyAndSay(name)],
  ];
  return items.flatMap((item) => (item ? [item] : []));
}
