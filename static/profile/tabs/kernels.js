import { el } from "../../common/dom.js";
import { formatAmount, changeLabel } from "../../common/format.js";
import { onSummary, summary, formatWeight } from "../state/summary.js";
import { boot } from "../state/boot.js";
import { FRAME_STAGES, apiPath, view } from "../state/view.js";
import { RATE_COLUMN, shareCell, tableTab } from "./table.js";

/**
 * @import {Kernel, Table} from "../../common/types.js"
 * @import {Column} from "./grid.js"
 */

/**
 * @param {string} title
 * @param {"mean" | "min" | "max" | "p50" | "p95"} sort
 * @returns {Column<Kernel>}
 */
const statisticColumn = (title, sort) => ({
  title,
  sort,
  width: 72,
  cell: (row) => (row[sort] === null ? "–" : formatWeight(row[sort])),
});

/** @type {Column<Kernel>} */
const COUNT_COLUMN = { title: "Count", sort: "count", width: 68, cell: (row) => formatAmount(row.count, "count") };

/** @type {Column<Kernel>} */
const OPERATOR_COLUMN = {
  title: "Operator and shapes",
  width: 400,
  cell: ({ group }) => el("div", { className: "clip", title: group?.operator }, group?.operator || "–"),
};

/** @type {Column<Kernel>[]} */
const COLUMNS = [
  { title: "Total", sort: "total", width: 140, cell: (row) => shareCell(row.total) },
  COUNT_COLUMN,
  statisticColumn("Mean", "mean"),
  statisticColumn("Min", "min"),
  statisticColumn("Median", "p50"),
  statisticColumn("95th", "p95"),
  statisticColumn("Max", "max"),
];

/** @type {Column<Kernel>[]} */
const COMPARISON_COLUMNS = [
  {
    title: "Change",
    sort: "change",
    width: 160,
    cell: (row) => changeLabel(row.base_total ?? 0, row.total, "nanoseconds"),
  },
  { title: "Before", width: 90, cell: (row) => formatWeight(row.base_total ?? 0) },
  { title: "After", sort: "total", width: 90, cell: (row) => formatWeight(row.total) },
  { title: "Count before", width: 104, cell: (row) => formatAmount(row.base_count ?? 0, "count") },
  COUNT_COLUMN,
  statisticColumn("Mean", "mean"),
];

/** These give way, in this order, until the names have room. */
const MINOR_STATISTICS = ["min", "max", "p50"];
const LEAST_NAME_WIDTH = 440;

function kernelsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "change" : "total");
  /** @type {import("./index.js").Tab} */
  const table = tableTab({
    label: "Kernels",
    sort,
    path: (page) =>
      apiPath("kernels", [...FRAME_STAGES, "group", "reverse"], {
        sort: sort(),
        q: view.get("search"),
        ...page,
      }),
    columns: (isComparison, { has_rates: hasRates, rows }) => {
      const columns = isComparison ? COMPARISON_COLUMNS : COLUMNS;
      const rate = hasRates && !isComparison ? [RATE_COLUMN] : [];
      // An operator's shapes need the room of the statistics.
      const hasOperators = rows.some((row) => row.group?.operator !== undefined);
      if (hasOperators) return [OPERATOR_COLUMN, ...columns.slice(0, 3), ...rate];
      const shown = [...columns, ...rate];
      const roomForNames = () => shown.reduce((room, { width }) => room - width, table.element.clientWidth);
      for (const minor of MINOR_STATISTICS.filter((key) => key !== sort())) {
        const at = shown.findIndex((column) => column.sort === minor);
        if (at >= 0 && roomForNames() < LEAST_NAME_WIDTH) shown.splice(at, 1);
      }
      return shown;
    },
    frame: (/** @type {Kernel} */ row) => ({ ...row, kind: "gpu" }),
  });
  const note = el("div", { className: "hint", hidden: true });
  onSummary(() => {
    const clipped = /** @type {Table<Kernel>} */ (summary).clipped_count ?? 0;
    const which = clipped === 1 ? "One activity crosses" : `${formatAmount(clipped, "count")} activities cross`;
    note.hidden = !clipped;
    note.textContent = `${which} an edge of the time range. Every figure takes only the part inside it.`;
  });
  table.element.append(note);
  return table;
}

/** @type {import("./index.js").TabEntry} */
export const KERNELS_TAB = {
  key: "kernels",
  name: "Kernels",
  isOffered: boot.has_kernels,
  ignores: ["paths", "lines", "collapse"],
  controls: ["rows", "csv"],
  fixes: { metric: "gpu_time" },
  showsKernels: true,
  create: kernelsTab,
};
