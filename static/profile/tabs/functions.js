import { amount, difference } from "../format.js";
import { sourceLinesSwitch } from "../source_lines.js";
import { summary, weight } from "../state/summary.js";
import { FRAMES, pathTo, view } from "../state/view.js";
import { shareCell, tableTab } from "./table.js";

/**
 * @import {Row} from "../../common/types.js"
 * @import {Column} from "./table.js"
 */

/** @type {Column<Row>[]} */
const COLUMNS = [
  { title: "Self", sort: "self", width: 160, cell: (row) => shareCell(row.self) },
  { title: "Total", sort: "total", width: 160, cell: (row) => shareCell(row.total) },
];

/** @type {Column<Row>} */
const CALLS = {
  title: "Calls",
  sort: "count",
  width: 90,
  cell: (row) => (row.calls ? amount(row.calls, "count") : "–"),
};

/** @type {Column<Row>[]} */
const COMPARED = [
  {
    title: "Self change",
    sort: "self_change",
    width: 150,
    cell: (row) => difference(row.base_self ?? 0, row.self, summary.metric.unit, true),
  },
  {
    title: "Total change",
    sort: "change",
    width: 150,
    cell: (row) => difference(row.base_total ?? 0, row.total, summary.metric.unit),
  },
  { title: "Self before", width: 92, cell: (row) => weight(row.base_self ?? 0) },
  { title: "Self after", sort: "self", width: 92, cell: (row) => weight(row.self) },
  { title: "Total before", width: 96, cell: (row) => weight(row.base_total ?? 0) },
  { title: "Total after", sort: "total", width: 96, cell: (row) => weight(row.total) },
];

export function functionsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "self_change" : "self");
  const table = tableTab({
    label: "Functions",
    sort,
    path: () => pathTo("top", [...FRAMES, "by", "reverse"], { sort: sort(), q: view.get("search") }),
    columns: (isComparison, { has_calls: hasCalls }) =>
      isComparison ? COMPARED : [...COLUMNS, ...(hasCalls && innerWidth >= 700 ? [CALLS] : [])],
    frame: (/** @type {Row} */ row) => row,
  });
  table.element.prepend(sourceLinesSwitch());
  return table;
}
