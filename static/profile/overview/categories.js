// What the devices compute: the categories of their work, and the longest operators.

import { el } from "../../common/dom.js";
import { changeLabel, formatPercent, operatorLabel } from "../../common/format.js";
import { categoryColor, categoryName } from "../draw/categories.js";
import { swatch } from "../draw/colors.js";
import { view } from "../state/view.js";
import { freshStart, section, table, time, viewLink } from "./parts.js";

/**
 * @import {Category, Overview} from "../../common/types.js"
 * @typedef {{categories: Record<string, number>}} WithCategories
 */

/**
 * @param {WithCategories[]} holders
 * @returns {[Category, number][]} the longest first
 */
function summed(holders) {
  const sums = new Map();
  for (const [category, nanoseconds] of holders.flatMap(({ categories }) => Object.entries(categories)))
    sums.set(category, (sums.get(category) ?? 0) + nanoseconds);
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/** @param {[Category, number][]} sums */
const totalOf = (sums) => sums.reduce((total, [, nanoseconds]) => total + nanoseconds, 0);

/**
 * A stacked bar of a step's or a phase's compute.
 * @param {WithCategories} holder
 */
export function categoryBar(holder) {
  const sums = summed([holder]).sort(([a], [b]) => a.localeCompare(b));
  const segments = sums.map(([category, nanoseconds]) => {
    const segment = el("span", { title: `${categoryName(category)}: ${time(nanoseconds)}` });
    Object.assign(segment.style, { flexGrow: nanoseconds, background: categoryColor(category) });
    return segment;
  });
  const ariaLabel = segments.map(({ title }) => title).join(", ") || "No compute";
  return el("span", { className: "split-bar category-bar", role: "img", ariaLabel }, ...segments);
}

/** @param {Overview} overview */
function categoryTable({ devices, base }) {
  const [sums, before] = [summed(devices), new Map(summed(base?.devices ?? []))];
  const others = view.getAll("label").filter((label) => !label.startsWith("category="));
  const rows = sums.map(([category, nanoseconds]) => [
    el(
      "span",
      {},
      swatch(categoryColor(category)),
      viewLink(categoryName(category), {
        ...freshStart(),
        tab: "operators",
        label: [...others, `category=${category}`],
      }),
    ),
    time(nanoseconds),
    formatPercent(nanoseconds, totalOf(sums)),
    changeLabel(before.get(category) ?? 0, nanoseconds, "nanoseconds"),
  ]);
  return table(["Category", "#Time", "#Share", before.size > 0 && "#Change"], rows);
}

/** @param {Overview} overview */
function operatorTable({ operators }) {
  const rows = operators.map((operator) => [
    Object.assign(
      viewLink(operatorLabel(operator), { ...freshStart(), tab: "operators", frame: operator.key }, "clip"),
      {
        title: operatorLabel(operator).slice(0, 2000),
      },
    ),
    time(operator.total),
    operator.bound ? formatPercent(operator.best_time ?? 0, operator.total) : "–",
  ]);
  const title = operators.some((operator) => operator.is_operator) ? "Operator" : "Kernel";
  return table([title, "#Time", operators.some(({ bound }) => bound) && "#Of peak"], rows);
}

/** @param {Overview} overview */
export function categoriesSection(overview) {
  const sums = summed(overview.devices);
  if (!sums.length) return null;
  const [[largest, nanoseconds]] = sums;
  const share = formatPercent(nanoseconds, totalOf(sums));
  return section(
    largest === "other" ? "What is computed" : `${categoryName(largest)} is ${share} of the compute`,
    el("div", "side-by-side", categoryTable(overview), operatorTable(overview)),
  );
}
