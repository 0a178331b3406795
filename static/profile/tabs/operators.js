// The Kernels tab by operator: each operator and its shapes against the device's peaks.

import { el } from "../../common/dom.js";
import { changeLabel, formatAmount, formatPercent, formatRate, operatorLabel } from "../../common/format.js";
import { categoryColor, categoryName } from "../draw/categories.js";
import { showLegend } from "../draw/colors.js";
import { Roofline } from "../draw/roofline.js";
import { boot } from "../state/boot.js";
import { formatWeight } from "../state/summary.js";
import { FRAME_STAGES, apiPath, view } from "../state/view.js";
import { shareCell, tableTab } from "./table.js";

/**
 * @import {Operator, Operators} from "../../common/types.js"
 * @import {Column} from "./grid.js"
 */

/**
 * @param {string} title
 * @param {"flops" | "bytes"} amount
 * @returns {Column<Operator>}
 */
const rateColumn = (title, amount) => ({
  title,
  width: 62,
  cell: (row) => (row[amount] && row.total ? formatRate((row[amount] * 1e9) / row.total, "") : "–"),
});

/** @type {Column<Operator>} */
const CALLS_COLUMN = { title: "Calls", sort: "count", width: 54, cell: (row) => formatAmount(row.count, "count") };

/** @type {Column<Operator>[]} */
const COLUMNS = [
  { title: "Total", sort: "total", width: 128, cell: (row) => shareCell(row.total) },
  CALLS_COLUMN,
  rateColumn("FLOP/s", "flops"),
  rateColumn("Bytes/s", "bytes"),
  {
    title: "Of peak",
    width: 112,
    cell: ({ bound, best_time: best, total }) => (bound ? `${formatPercent(best ?? 0, total)} ${bound}` : "–"),
  },
  { title: "To win", sort: "gain", width: 72, cell: ({ bound, gain }) => (bound ? formatWeight(gain ?? 0) : "–") },
];

/** @type {Column<Operator>[]} */
const COMPARISON_COLUMNS = [
  {
    title: "Change",
    sort: "change",
    width: 160,
    cell: (row) => changeLabel(row.base_total ?? 0, row.total, "nanoseconds"),
  },
  { title: "Before", width: 84, cell: (row) => formatWeight(row.base_total ?? 0) },
  { title: "After", sort: "total", width: 84, cell: (row) => formatWeight(row.total) },
  { title: "Calls before", width: 96, cell: (row) => formatAmount(row.base_count ?? 0, "count") },
  CALLS_COLUMN,
];

function operatorsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "change" : "total");
  const roofline = new Roofline();
  const table = tableTab({
    label: "Operators",
    sort,
    path: (page) =>
      apiPath("operators", [...FRAME_STAGES, "group", "reverse", "peak"], {
        sort: sort(),
        q: view.get("search"),
        ...page,
      }),
    columns: (isComparison) => (isComparison ? COMPARISON_COLUMNS : COLUMNS),
    frame: (/** @type {Operator} */ row) => ({
      ...row,
      name: operatorLabel(row),
      kind: row.is_operator ? "span" : "gpu",
      color: categoryColor(row.category),
    }),
    onReply(reply) {
      roofline.show(/** @type {Operators} */ (reply));
      const present = reply.base_matched === undefined ? [...new Set(reply.rows.map((row) => row.category))] : [];
      showLegend(() => present.map((category) => ({ color: categoryColor(category), text: categoryName(category) })));
    },
  });
  return { ...table, element: el("div", "operators", table.element, roofline.element) };
}

/** @type {import("./index.js").TabEntry} */
export const OPERATORS_TAB = {
  key: "operators",
  name: "Operators",
  within: "kernels",
  isOffered: boot.has_kernels,
  ignores: ["paths", "lines", "collapse", "shapes"],
  controls: ["rows", "csv"],
  fixes: { metric: "gpu_time", shapes: "true" },
  showsKernels: true,
  create: operatorsTab,
};
