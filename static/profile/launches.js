// The part of the details about work on the device: a kernel's launch configurations, or a host frame's kernels.

import { el, fill } from "../common/dom.js";
import { kernelFilters } from "./actions.js";
import { amount } from "./format.js";
import { Loader } from "./loader.js";
import { LookAlikes } from "./look_alikes.js";
import { FRAMES, level, pathTo, view } from "./view.js";

/** @import {Kernel, Launches, Row, Table} from "../common/types.js" */

const MAX_CONFIGURATIONS = 50;
const MAX_KERNELS = 4;
export const launches = el("div", {
  className: "launches",
  tabIndex: 0,
  role: "group",
  ariaLabel: "Work on the device",
});
/** @type {Row | null} */
let row = null;

/** @type {[string, (launches: Launches) => string | number | null | undefined][]} */
const COLUMNS = [
  ["Total", ({ total }) => amount(total, "nanoseconds")],
  ["Count", ({ count }) => count],
  ["Grid", ({ grid }) => grid?.join("×")],
  ["Block", ({ block }) => block?.join("×")],
  ["Registers", ({ registers }) => registers],
  ["Shared", ({ shared_memory: bytes }) => (bytes === null ? null : amount(bytes, "bytes"))],
  ["Device", ({ device }) => device],
  ["Stream", ({ stream }) => stream],
];

/** @param {Table<Kernel>} reply */
function launchTable({ rows }) {
  const listed = rows.flatMap((kernel) => kernel.launches ?? []).slice(0, MAX_CONFIGURATIONS);
  const columns = COLUMNS.filter(([, cell]) => listed.some((one) => (cell(one) ?? null) !== null));
  return el(
    "table",
    { ariaLabel: "Launch configurations" },
    el("tr", {}, ...columns.map(([title]) => el("th", {}, title))),
    ...listed.map((one) => el("tr", {}, ...columns.map(([, cell]) => el("td", {}, String(cell(one) ?? "–"))))),
  );
}

/** @param {Table<Kernel>} reply */
function kernelList({ rows, count }) {
  const names = new LookAlikes(rows);
  const items = rows.map(({ name, total }) =>
    el(
      "dd",
      {},
      el("span", "number", amount(total, "nanoseconds")),
      el("code", { className: "split grow", title: name }, ...names.split(name)),
    ),
  );
  const rest = count > rows.length && `: the largest ${rows.length} of ${count}`;
  const title = row?.self && row.self !== row.total ? "Kernels in total" : "Kernels";
  return count > 0 && el("dl", {}, el("dt", "muted", title, rest), ...items);
}

const loader = new Loader((/** @type {Table<Kernel>} */ reply) =>
  fill(launches, row?.kind === "gpu" ? launchTable(reply) : kernelList(reply)),
);

/** @param {Row | null} selected */
export function showLaunches(selected) {
  const isKernel = selected?.kind === "gpu";
  const filter = isKernel
    ? [...view.getAll("filter"), `frame:key${level()}:equal:${selected.key}`]
    : selected && kernelFilters(selected);
  if (selected?.key !== row?.key) fill(launches);
  row = selected;
  if (!filter) return loader.reset();
  const shape = isKernel ? { detail: "verbose", limit: 0 } : { detail: "basic", limit: MAX_KERNELS };
  loader.load(pathTo("kernels", FRAMES, { filter, base: null, lines: null, ...shape }));
}
