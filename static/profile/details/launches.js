// The part of the details about work on the device: a kernel's launch configurations, or a host frame's kernels.

import { breakable, button, el, fill } from "../../common/dom.js";
import { kernelFilters } from "../actions.js";
import { formatAmount } from "../../common/format.js";
import { boot } from "../state/boot.js";
import { selectedNode } from "../state/selected_node.js";
import { Loader } from "../state/loader.js";
import { LookAlikes } from "../look_alikes.js";
import { FRAME_STAGES, nameLevel, apiPath, view } from "../state/view.js";

/** @import {Kernel, LaunchConfiguration, FunctionRow, Table} from "../../common/types.js" */

const MAX_CONFIGURATIONS = 50;
const MAX_KERNELS = 4;
export const launchesBox = el("div", {
  className: "launches",
  tabIndex: 0,
  role: "group",
  ariaLabel: "Work on the device",
});
/** @type {FunctionRow | null} */
let row = null;

/** @type {{title: string, cell: (configuration: LaunchConfiguration) => string | number | null | undefined}[]} */
const COLUMNS = [
  { title: "Total", cell: ({ total }) => formatAmount(total, "nanoseconds") },
  { title: "Count", cell: ({ count }) => count },
  { title: "Grid", cell: ({ grid }) => grid?.join("×") },
  { title: "Block", cell: ({ block }) => block?.join("×") },
  { title: "Registers", cell: ({ registers }) => registers },
  { title: "Shared", cell: ({ shared_memory: bytes }) => (bytes === null ? null : formatAmount(bytes, "bytes")) },
  { title: "Device", cell: ({ device }) => device },
  { title: "Stream", cell: ({ stream }) => stream },
];

/**
 * @param {Table<Kernel>} reply
 * @param {number} [limit]
 * @returns {HTMLElement}
 */
function launchTable(reply, limit = MAX_CONFIGURATIONS) {
  const configurations = reply.rows.flatMap((kernel) => kernel.launches ?? []);
  const listed = configurations.slice(0, limit);
  const columns = COLUMNS.filter(({ cell }) => listed.some((configuration) => (cell(configuration) ?? null) !== null));
  const table = el(
    "table",
    { ariaLabel: "Launch configurations" },
    el("tr", {}, ...columns.map(({ title }) => el("th", {}, title))),
    ...listed.map((configuration) =>
      el("tr", {}, ...columns.map(({ cell }) => el("td", {}, String(cell(configuration) ?? "–")))),
    ),
  );
  const listAll = button(`List all ${configurations.length}`, () => {
    fill(launchesBox, launchTable(reply, Infinity));
    launchesBox.focus({ preventScroll: true });
  });
  const note = `The ${listed.length} largest of ${configurations.length} launch configurations.`;
  const files = reply.rows
    .flatMap((kernel) => kernel.generated_files ?? [])
    .slice(0, MAX_KERNELS)
    .map((file) => el("p", {}, el("span", "muted", "Generated in "), el("code", {}, ...breakable(file))));
  return el("div", {}, ...files, configurations.length > listed.length && el("p", "row muted", note, listAll), table);
}

/** @param {Table<Kernel>} reply */
function kernelList({ rows, count }) {
  const names = new LookAlikes(rows);
  const items = rows.map(({ name, total }) =>
    el(
      "dd",
      {},
      el("span", "number", formatAmount(total, "nanoseconds")),
      el("code", { className: "split grow", title: name }, ...names.split(name)),
    ),
  );
  const rest = count > rows.length && `: the largest ${rows.length} of ${count}`;
  const title = row?.self && row.self !== row.total ? "Kernels in total" : "Kernels";
  return count > 0 && el("dl", {}, el("dt", "muted", title, selectedNode && ", all calls", rest), ...items);
}

/** @param {FunctionRow | null} frame */
const isKernel = (frame) => frame?.kind === "gpu" && !frame.stands_for;

const loader = new Loader((/** @type {Table<Kernel>} */ reply) =>
  fill(launchesBox, isKernel(row) ? launchTable(reply) : kernelList(reply)),
);

/** @param {FunctionRow | null} selected */
export function showLaunches(selected) {
  const filter =
    selected && isKernel(selected)
      ? [...view.getAll("filter"), `frame:key${nameLevel()}:equal:${selected.key}`]
      : selected && kernelFilters(selected);
  if (selected?.key !== row?.key) fill(launchesBox);
  row = selected;
  if (!filter || boot.form === "file") return loader.reset();
  const shape = isKernel(selected) ? { detail: "verbose", limit: 0 } : { detail: "basic", limit: MAX_KERNELS };
  loader.load(apiPath("kernels", FRAME_STAGES, { filter, base: null, base_label: null, lines: null, ...shape }));
}
