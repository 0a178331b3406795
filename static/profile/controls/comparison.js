// The bar that compares the profile's total with the base's.

import { el, fill, find } from "../../common/dom.js";
import { changeLabel } from "../../common/format.js";
import { metricTitle } from "../../common/metrics.js";
import { formatWeight, onSummary, summary } from "../state/summary.js";
import { changeView, onChangeAtRest, tabKey, view } from "../state/view.js";

/**
 * A `select` that shows and changes a parameter.
 * @param {string} label
 * @param {string} parameter
 * @param {Record<string, string>} options
 */
export function parameterSelect(label, parameter, options) {
  const choices = Object.entries(options).map(([value, text]) => el("option", { value }, text));
  const onchange = () => changeView({ [parameter]: select.value });
  const select = el("select", { ariaLabel: label, onchange }, ...choices);
  onChangeAtRest(() => (select.value = Object.keys(options).find((value) => value === view.get(parameter)) ?? ""));
  return select;
}

/** @param {{base?: Node, scale?: Node, buttons?: Node}} [parts] those that need a server */
export function startComparisonBar({ base, scale, buttons } = {}) {
  const [bar, totals] = [find("#comparison"), el("span")];
  const color = parameterSelect("Colour", "sort", {
    "": "Colour by change in total",
    self_change: "Colour by change in self",
  });
  fill(bar, base, totals, el("span", "spacer"), el("span", "row", scale, color, buttons));
  onSummary(() => {
    const { matched, base_matched: before, metric } = summary;
    if (summary.base_is_empty) fill(totals, "The base has no samples in this view.");
    if (before === undefined) return;
    const figures = `${metricTitle(metric.name)}: ${formatWeight(before)} → ${formatWeight(matched)}  `;
    fill(totals, figures, changeLabel(before, matched, metric.unit));
  });
  onChangeAtRest(() => {
    bar.hidden = !view.has("base");
    color.hidden = !["flamegraph", "callers"].includes(tabKey());
  });
}
