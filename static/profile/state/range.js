// The time range, which the activity strip and the timeline both show and move.

import { changeView, view } from "./view.js";
import { boot } from "./boot.js";

const MIN_RANGE_NANOSECONDS = 20;

/** @typedef {{from: number, to: number}} TimeRange in nanoseconds from the profile's first sample */

/** @type {TimeRange | null} */
let impliedRange = null;

/** @param {TimeRange | null} range what the timeline shows while the view has no range, such as the chosen steps */
export const setImpliedRange = (range) => void (impliedRange = range);

/** @returns {TimeRange} the view's range, kept inside the profile and at least 1 ns long */
export function timeRange() {
  if (impliedRange && !view.has("from") && !view.has("to")) return impliedRange;
  const from = Math.min(Number(view.get("from") ?? 0), boot.duration - 1);
  const to = Math.max(from + 1, Math.min(Number(view.get("to") ?? Infinity), boot.duration));
  return { from, to };
}

/**
 * Sets the time range. A range that sticks out of the profile is moved inside, and is shortened only if it is longer
 * than the profile.
 * @param {number} from
 * @param {number} to
 * @param {string} [gesture]
 */
export function setRange(from, to, gesture) {
  const length = Math.min(boot.duration, Math.max(MIN_RANGE_NANOSECONDS, Math.round(to - from)));
  const start = Math.round(Math.max(0, Math.min(from, boot.duration - length)));
  changeView(
    length === boot.duration ? { from: null, to: null } : { from: String(start), to: String(start + length) },
    gesture,
  );
}

/**
 * @param {number} factor below 1 narrows
 * @param {number} [pivot] the point that stays in place, from 0 at the range's start to 1 at its end
 */
export function zoom(factor, pivot = 0.5) {
  const { from, to } = timeRange();
  const start = from + (to - from) * pivot * (1 - factor);
  setRange(start, start + (to - from) * factor, "range");
}

/** @param {number} share how far to move, as a share of the range's length */
export function pan(share) {
  const { from, to } = timeRange();
  setRange(from + (to - from) * share, to + (to - from) * share, "range");
}

/** @type {Record<string, () => void>} */
export const RANGE_KEYS = {
  "+": () => zoom(0.5),
  "-": () => zoom(2),
  "[": () => pan(-0.25),
  "]": () => pan(0.25),
};

/**
 * The ticks of a time axis: round times from `from` to `to`, about a hundred pixels apart.
 * @param {number} from
 * @param {number} to
 * @param {number} width
 */
export function ticks(from, to, width) {
  const wanted = Math.max(1, ((to - from) * 100) / width);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= wanted) ?? 10);
  const first = Math.ceil(from / step);
  return {
    step,
    times: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step),
  };
}
