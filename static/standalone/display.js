// What each frame of the file shows as under a view's presets and name level, and which samples count.

import { NAME_LEVELS } from "../common/name_levels.js";
import { contents, eachSample, stacks } from "./contents.js";

/**
 * @import {Frame} from "../common/types.js"
 * @import {FileFrame} from "./contents.js"
 */

/**
 * A frame as the view shows it.
 * @typedef {object} Shown
 * @property {Frame} frame
 * @property {FileFrame[]} originals
 * @property {number} order breaks ties between equal weights
 * @property {boolean} collapses
 */

/**
 * Weights in the profile and its base. `width` adds both, and counts negative values as positive.
 * @typedef {{main: number, base: number, width: number}} Weight
 */

/** @returns {Weight} */
export const noWeight = () => ({ main: 0, base: 0, width: 0 });

/**
 * @param {Weight} sum
 * @param {Weight} more
 */
export function addWeight(sum, more) {
  sum.main += more.main;
  sum.base += more.base;
  sum.width += more.width;
}

/** @type {Shown[]} */
export const [ROOT, ALL_HIDDEN] = [contents.root, contents.all_hidden].map((frame, order) => ({
  frame,
  originals: [],
  order,
  collapses: false,
}));

/** @param {Shown} shown */
export const isAboveStacks = (shown) => shown === ROOT || shown.frame.stands_for === "group";

/**
 * @param {FileFrame} frame
 * @param {number} level from 0
 */
const nameAt = ({ names, name }, level) => names.slice(level).find((name) => name !== null) ?? name;

const WHOLE_LEVEL = NAME_LEVELS.findIndex(({ level }) => level === "5");

/** @param {FileFrame} frame */
export const wholeName = (frame) => frame.numbered_name ?? nameAt(frame, WHOLE_LEVEL);

/** The name at each level of a frame that reads differently at the most levels. */
export function nameExample() {
  const differences = (/** @type {FileFrame} */ { names }) => names.filter((name) => name !== null).length;
  const best = contents.frames.reduce((a, b) => (differences(b) > differences(a) ? b : a), contents.frames[0]);
  return NAME_LEVELS.map((_, level) => (best ? nameAt(best, level).slice(0, 300) : ""));
}

/**
 * @param {FileFrame} original
 * @param {number} level
 * @param {"file" | "binary" | undefined} place if all functions of a file or a library show as one frame
 * @returns {Frame}
 */
function describe(original, level, place) {
  const { key, kind, origin, binary, file, stands_for: standsFor } = original;
  if (!place) return { name: nameAt(original, level), key, kind, origin, binary, file, stands_for: standsFor };
  return { name: original[place] ?? `(no ${place})`, key, kind, origin, [place]: original[place], stands_for: place };
}

export class Display {
  /** @param {URLSearchParams} params */
  constructor(params) {
    const isOn = (/** @type {number} */ rule) => params.has("preset", contents.rules[rule].key);
    const applies = contents.rule_sets.map((rules) => rules.some(isOn));
    this.metric = contents.metrics.find(({ name }) => name === params.get("metric")) ?? contents.metrics[0];

    /** The self weight of each stack. */
    this.weights = stacks.parent.map(noWeight);
    this.matched = noWeight();
    this.metric.sides.forEach((side, index) =>
      eachSample(side, (stack, weight, droppedBy) => {
        if (applies[droppedBy]) return;
        const sample = { ...noWeight(), [index ? "base" : "main"]: weight, width: Math.abs(weight) };
        for (const sum of [this.weights[stack], this.matched]) addWeight(sum, sample);
      }),
    );

    const level = NAME_LEVELS.findIndex(({ level }) => level === (params.get("names") ?? "2"));
    const by = /** @type {const} */ (["file", "binary"]).find((place) => place === params.get("by"));
    /** @type {Map<unknown, Shown>} */
    const byIdentity = new Map();
    /** What each of the file's frames shows as, or null if it is hidden. */
    this.displayOf = contents.frames.map((original, index) => {
      if (applies[original.hidden_by]) return null;
      const isCode = original.shown_as.length > 0;
      const identity = !isCode ? original : by ? original[by] : original.shown_as[level];
      const shown = byIdentity.get(identity) ?? {
        frame: describe(original, level, isCode ? by : undefined),
        originals: [],
        // A group comes after all code.
        order: original.shown_as[level] ?? 2 ** 32 + index,
        collapses: isCode && (params.get("collapse") === "true" || Boolean(original.always_collapses)),
      };
      shown.originals.push(original);
      byIdentity.set(identity, shown);
      return shown;
    });
  }

  /** The fields that every reply starts with. */
  get summary() {
    const { name, unit, sides } = this.metric;
    const ofBase = sides[1] && { base_total: sides[1].total, base_matched: this.matched.base };
    return { metric: { name, unit }, total: sides[0].total, matched: this.matched.main, ...ofBase, warnings: [] };
  }

  /**
   * @param {string | null} key
   * @returns {Shown | undefined}
   */
  find(key) {
    const shown = this.displayOf.find((shown, index) => shown && contents.frames[index].key === key);
    return shown ?? [ROOT, ALL_HIDDEN].find(({ frame }) => frame.key === key);
  }

  /**
   * The frames that a search finds, and the weight of the stacks that hold one.
   * @param {string} text
   */
  search(text) {
    const wanted = text.trim().toLowerCase();
    const holds = (/** @type {string | null | undefined} */ text) => Boolean(text?.toLowerCase().includes(wanted));
    const isMatch = contents.frames.map((original, index) => {
      const shown = this.displayOf[index];
      const texts = [wholeName(original), original.name, original.file, original.binary, original.package];
      return shown !== null && (holds(shown.frame.name) || (shown.frame.stands_for === undefined && texts.some(holds)));
    });
    const hasMatch = [false];
    let total = 0;
    for (let stack = 1; stack < stacks.parent.length; stack++) {
      hasMatch[stack] = hasMatch[stacks.parent[stack]] || isMatch[stacks.frame[stack]];
      if (hasMatch[stack]) total += this.weights[stack].main;
    }
    return { found: new Set(this.displayOf.filter((_, index) => isMatch[index])), total };
  }
}
