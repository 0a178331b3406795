// What a hover says about a frame.

import { el, fill, find, term } from "../common/dom.js";
import { difference, percent } from "./format.js";
import { summary, weight } from "./summary.js";

/** @import {Frame, Weights} from "../common/types.js" */

const tooltip = find("#tooltip");
const LONGEST_NAME = 600;

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @param {Frame} frame
 * @param {HTMLElement[]} terms
 * @param {{x: number, y: number}} at
 */
export function showTooltip(frame, terms, { x, y }) {
  const name = frame.name.length > LONGEST_NAME ? `${frame.name.slice(0, LONGEST_NAME)}…` : frame.name;
  const place = [frame.file, frame.binary].filter(Boolean).join(" · ");
  fill(tooltip, el("strong", {}, name), place && el("span", "muted", place), el("dl", "terms", ...terms));
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const [left, top] = [
    Math.min(x + 12, innerWidth - width - 8),
    y + height + 26 > innerHeight ? y - height - 12 : y + 18,
  ];
  tooltip.style.translate = `${Math.max(4, left)}px ${Math.max(4, top)}px`;
}

/**
 * @param {Weights} weights
 * @param {number} viewTotal the weight that fills the graph's width
 */
export function weightTerms({ total, self, base_total, base_self }, viewTotal) {
  /**
   * @param {number} value
   * @param {number | undefined} base
   * @param {boolean} [isSelf]
   */
  const describe = (value, base, isSelf) => {
    if (base !== undefined)
      return [`${weight(base)} → ${weight(value)}  `, difference(base, value, summary.metric.unit, isSelf)];
    const whole = `${percent(value, summary.total)} of the profile`;
    return [
      `${weight(value)} · ${viewTotal === summary.total ? whole : `${percent(value, viewTotal)} of the view · ${whole}`}`,
    ];
  };
  return [...term("Total", ...describe(total, base_total)), ...term("Self", ...describe(self, base_self, true))];
}
