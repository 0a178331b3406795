import { button, el, fill } from "../../common/dom.js";
import { difference } from "../format.js";
import { WITH_SOURCE } from "../side/filters.js";
import { summary, weight } from "../summary.js";
import { FRAMES, boot, change, pathTo, toggled, view } from "../view.js";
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

/** @type {Column<Row>[]} */
const COMPARED = [
  { title: "Self before", width: 92, cell: (row) => weight(row.base_self ?? 0) },
  { title: "Self after", sort: "self", width: 92, cell: (row) => weight(row.self) },
  {
    title: "Self change",
    sort: "self_change",
    width: 160,
    cell: (row) => difference(row.base_self ?? 0, row.self, summary.metric.unit),
  },
  { title: "Total before", width: 96, cell: (row) => weight(row.base_total ?? 0) },
  { title: "Total after", sort: "total", width: 96, cell: (row) => weight(row.total) },
  {
    title: "Total change",
    sort: "change",
    width: 160,
    cell: (row) => difference(row.base_total ?? 0, row.total, summary.metric.unit),
  },
];

/** Every stack of device time ends in a kernel, so the code above it has no self time until kernels are hidden. */
function launcherHint() {
  const isOn = view.has("filter", WITH_SOURCE);
  const toggle = () =>
    change({
      filter: toggled("filter", WITH_SOURCE, !isOn),
      by: isOn ? null : "line",
      frame: null,
      ...(!isOn && { preset: toggled("preset", "hide_pytorch_internals", true) }),
    });
  return [
    Object.assign(button(isOn ? "Show kernels again" : "Show the source lines that launch kernels", toggle), {
      name: "lines",
    }),
    el(
      "span",
      "clip",
      isOn ? "A line’s self time is all that it launched." : "Device time is the self time of kernels.",
    ),
  ];
}

export function functionsTab() {
  const sort = () => view.get("sort") ?? (view.has("base") ? "self_change" : "self");
  const table = tableTab({
    label: "Functions",
    sort,
    path: () => pathTo("top", [...FRAMES, "by", "reverse"], { sort: sort(), q: view.get("search") }),
    columns: (isComparison) => (isComparison ? COMPARED : COLUMNS),
    frame: (/** @type {Row} */ row) => row,
  });
  const hint = el("div", "caption hint");
  table.element.prepend(hint);
  return {
    ...table,
    update() {
      hint.hidden = !boot.has_kernels || !boot.has_files || (view.get("metric") ?? "gpu_time") !== "gpu_time";
      fill(hint, ...launcherHint());
      table.update();
    },
  };
}
