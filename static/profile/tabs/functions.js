import { formatAmount, changeLabel } from "../../common/format.js";
import { sourceLinesSwitch } from "../source_lines.js";
import { summary, formatWeight } from "../state/summary.js";
import { FRAME_STAGES, apiPath, view } from "../state/view.js";
import { RATE_COLUMN, shareCell, tableTab } from "./table.js";

/**
 * @import {FunctionRow} from "../../common/types.js"
 * @import {Column} from "./grid.js"
 */

/** @type {Column<FunctionRow>[]} */
const COLUMNS = [
  { title: "Self", sort: "self", width: 160, cell: (row) => shareCell(row.self) },
  { title: "Total", sort: "total", width: 160, cell: (row) => shareCell(row.total) },
];

/** @type {Column<FunctionRow>} */
const CALLS_COLUMN = {
  title: "Calls",
  sort: "count",
  width: 90,
  cell: (row) => (row.calls ? formatAmount(row.calls, "count") : "–"),
};

/** @type {Column<FunctionRow>[]} */
const COMPARISON_COLUMNS = [
  {
    title: "Self change",
    sort: "self_change",
    width: 150,
    cell: (row) => changeLabel(row.base_self ?? 0, row.self, summary.metric.unit, true),
  },
  {
    title: "Total change",
    sort: "change",
    width: 150,
    cell: (row) => changeLabel(row.base_total ?? 0, row.total, summary.metric.unit),
  },
  { title: "Self before", width: 92, cell: (row) => formatWeight(row.base_self ?? 0) },
  { title: "Self after", sort: "self", width: 92, cell: (row) => formatWeight(row.self) },
  { title: "Total before", width: 96, cell: (row) => formatWeight(row.base_total ?? 0) },
  { title: "Total after", sort: "total", width: 96, cell: (row) => formatWeight(row.total) },
];

function functionsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "self_change" : "self");
  const table = tableTab({
    label: "Functions",
    sort,
    path: (page) =>
      apiPath("top", [...FRAME_STAGES, "by", "reverse"], { sort: sort(), q: view.get("search"), ...page }),
    columns: (isComparison, { has_calls: hasCalls, has_rates: hasRates }) => {
      const further = [...(hasCalls ? [CALLS_COLUMN] : []), ...(hasRates ? [RATE_COLUMN] : [])];
      return isComparison ? COMPARISON_COLUMNS : [...COLUMNS, ...(innerWidth >= 700 ? further : [])];
    },
    frame: (/** @type {FunctionRow} */ row) => row,
  });
  table.element.prepend(sourceLinesSwitch());
  return table;
}

/** @type {import("./index.js").TabEntry} */
export const FUNCTIONS_TAB = {
  key: "functions",
  name: "Functions",
  isOffered: true,
  ignores: ["paths", "groups", "lines", "collapse"],
  controls: ["by", "csv"],
  create: functionsTab,
};
