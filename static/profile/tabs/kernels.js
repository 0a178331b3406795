import { el } from "../../common/dom.js";
import { amount, difference } from "../format.js";
import { onSummary, summary, weight } from "../state/summary.js";
import { SAMPLES, pathTo, view } from "../state/view.js";
import { shareCell, tableTab } from "./table.js";

/**
 * @import {Kernel, Table} from "../../common/types.js"
 * @import {Column} from "./table.js"
 */

/**
 * @param {string} title
 * @param {"mean" | "min" | "max" | "p50" | "p95"} sort
 * @returns {Column<Kernel>}
 */
const statistic = (title, sort) => ({
  title,
  sort,
  width: 80,
  cell: (row) => (row[sort] === null ? "–" : weight(row[sort])),
});

/** @type {Column<Kernel>} */
const COUNT = { title: "Count", sort: "count", width: 76, cell: (row) => amount(row.count, "count") };

/** @type {Column<Kernel>[]} */
const COLUMNS = [
  { title: "Total", sort: "total", width: 140, cell: (row) => shareCell(row.total) },
  COUNT,
  statistic("Mean", "mean"),
  statistic("Min", "min"),
  statistic("Median", "p50"),
  statistic("95th", "p95"),
  statistic("Max", "max"),
];

/** @type {Column<Kernel>[]} */
const COMPARED = [
  {
    title: "Change",
    sort: "change",
    width: 160,
    cell: (row) => difference(row.base_total ?? 0, row.total, "nanoseconds"),
  },
  { title: "Before", width: 90, cell: (row) => weight(row.base_total ?? 0) },
  { title: "After", sort: "total", width: 90, cell: (row) => weight(row.total) },
  { title: "Count before", width: 104, cell: (row) => amount(row.base_count ?? 0, "count") },
  COUNT,
  statistic("Mean", "mean"),
];

export function kernelsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "change" : "total");
  const table = tableTab({
    label: "Kernels",
    sort,
    path: () => pathTo("kernels", [...SAMPLES, "names", "group", "reverse"], { sort: sort(), q: view.get("search") }),
    columns: (isComparison) => (isComparison ? COMPARED : COLUMNS),
    frame: (/** @type {Kernel} */ row) => ({ ...row, kind: "gpu" }),
  });
  const note = el("div", { className: "hint", hidden: true });
  onSummary(() => {
    const clipped = /** @type {Table<Kernel>} */ (summary).clipped_count ?? 0;
    const which = clipped === 1 ? "One activity crosses" : `${amount(clipped, "count")} activities cross`;
    note.hidden = !clipped;
    note.textContent = `${which} an edge of the time range. Every figure takes only the part inside it.`;
  });
  table.element.append(note);
  return table;
}
