// Numbers for people to read.

import { el } from "./dom.js";

/** @import {Metric} from "./types.js" */

/** @type {Record<Metric["unit"], {size: number, suffix: string}[]>} largest first */
const UNIT_SCALES = {
  nanoseconds: [
    { size: 1e9, suffix: " s" },
    { size: 1e6, suffix: " ms" },
    { size: 1e3, suffix: " µs" },
    { size: 1, suffix: " ns" },
  ],
  bytes: [
    { size: 2 ** 30, suffix: " GiB" },
    { size: 2 ** 20, suffix: " MiB" },
    { size: 1024, suffix: " KiB" },
    { size: 1, suffix: " B" },
  ],
  count: [{ size: 1, suffix: "" }],
};
const countFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/**
 * A value in the largest unit that fits it, such as "1.50 ms" for 1,500,000 nanoseconds.
 * @param {number} value
 * @param {Metric["unit"]} unit
 */
export function formatAmount(value, unit) {
  const scales = UNIT_SCALES[unit];
  const { size, suffix } = scales.find(({ size }) => Math.abs(value) >= size) ?? scales[scales.length - 1];
  if (size === 1) return countFormat.format(value) + suffix;
  const scaled = value / size;
  const decimals = Math.abs(scaled) < 10 ? 2 : Math.abs(scaled) < 100 ? 1 : 0;
  return scaled.toFixed(decimals) + suffix;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
  const share = whole ? (part / whole) * 100 : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(share === 100 || share === 0 ? 0 : 1)}%`;
}

/**
 * A coloured element that states a change, such as "+2.00 ms (+25.0%)" or "−5 (removed)".
 * @param {number} before
 * @param {number} after
 * @param {Metric["unit"]} unit
 * @param {boolean} [isSelf] omits "(new)" and "(removed)", since a function can gain or lose all of its self weight and
 *   still be in both profiles
 */
export function changeLabel(before, after, unit, isSelf = false) {
  const [sign, size] = [after > before ? "+" : "−", Math.abs(after - before)];
  // Scaling a base leaves rounding errors.
  if (size <= Math.abs(after) * 1e-12) return el("span", {}, "no change");
  const ratio = after / before >= 10 ? `${Math.round(after / before)}×` : sign + formatPercent(size, Math.abs(before));
  const relative = before && after ? ` (${ratio})` : isSelf ? "" : before ? " (removed)" : " (new)";
  return el("span", after > before ? "grew" : "shrank", `${sign}${formatAmount(size, unit)}${relative}`);
}

/**
 * A point in time, with enough decimals to tell it from a time that is `step` later. With a step of 10 µs, 1,230,000 ns
 * is "1.23 ms".
 * @param {number} time in nanoseconds
 * @param {number} step in nanoseconds
 */
export function formatTime(time, step) {
  const scale = UNIT_SCALES.nanoseconds.find(({ size }) => Math.abs(time) >= size) ?? {
    size: 1,
    suffix: time ? " ns" : "",
  };
  const decimals = Math.ceil(Math.log10(scale.size / step) - 1e-9);
  return (time / scale.size).toFixed(Math.min(9, Math.max(0, decimals))) + scale.suffix;
}

/**
 * An operator's name and inputs, such as `aten::mm [8,512] [512,64] BFloat16`.
 * @param {import("./types.js").Operator} operator
 */
export const operatorLabel = ({ name, shapes, types }) =>
  [name, ...shapes.map((sizes) => JSON.stringify(sizes)), ...new Set(types)].join(" ");

/**
 * A rate with a decimal prefix, as data sheets give it: "1.50 TFLOP/s".
 * @param {number} perSecond
 * @param {string} unit such as "B/s"
 */
export function formatRate(perSecond, unit) {
  const prefixes = ["", "k", "M", "G", "T", "P"];
  const power = Math.max(0, Math.min(prefixes.length - 1, Math.floor(Math.log10(perSecond || 1) / 3)));
  return `${Number((perSecond / 1000 ** power).toPrecision(3))} ${prefixes[power]}${unit}`;
}
