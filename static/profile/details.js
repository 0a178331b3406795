// The panel for the selected frame. It alone asks for verbose detail.

import { copyAndSay } from "../common/clipboard.js";
import { button, el, fill, find, term } from "../common/dom.js";
import { actionsFor, kernelFilters, rowsOfTab } from "./actions.js";
import { amount } from "./format.js";
import { Loader } from "./loader.js";
import { openMenu } from "./menu.js";
import { copyName, whyUnmangled } from "./name.js";
import { onSummary, summary } from "./summary.js";
import { weightTerms } from "./tooltip.js";
import { FRAMES, change, level, onChange, pathTo, view } from "./view.js";

/** @import {Kernel, Launches, Original, Row, Table} from "../common/types.js" */

const MAX_LISTED = 50;
const MAX_KERNELS = 4;
const MAX_BUTTONS = 5;
const panel = find("#details");
const launches = el("div", { className: "launches", tabIndex: 0, role: "group", ariaLabel: "Work on the device" });
/** The timeline lists the selected block's launches here. */
export const connections = el("div");
/** @type {Row | null} */
let row = null;

/**
 * @param {string} name
 * @param {string | null | undefined} text
 * @param {string} [note]
 */
function copyable(name, text, note) {
  if (!text) return [];
  const copy = Object.assign(
    button("Copy", () => copyAndSay(text), "quiet small"),
    { ariaLabel: `Copy ${name.toLowerCase()}` },
  );
  return term(name, el("code", {}, text), note && el("span", "muted", note), copy);
}

/** @param {Original} original */
const originalTerms = ({ symbol, demangled }) => [
  ...copyable("Whole name", demangled !== row?.name ? demangled : null),
  ...copyable("Symbol", symbol !== demangled && symbol !== row?.name ? symbol : null),
];

/** @param {number} count of the symbols behind the name */
function mergedTerm(count) {
  const listed = count > MAX_LISTED ? ` The first ${MAX_LISTED} are listed.` : "";
  return count > 1 ? term("Sum of", `${count} symbols, which longer names tell apart.${listed}`) : [];
}

/** @param {Launches[]} all */
function launchTable(all) {
  const header = ["Grid", "Block", "Registers", "Shared", "Device", "Stream", "Count", "Total"];
  const rows = all
    .slice(0, MAX_LISTED)
    .map(({ grid, block, registers, shared_memory: shared, device, stream, count, total }) => {
      const cells = [
        grid?.join("×"),
        block?.join("×"),
        registers,
        shared === null ? null : amount(shared, "bytes"),
        device,
        stream,
        count,
        amount(total, "nanoseconds"),
      ];
      return el("tr", {}, ...cells.map((cell) => el("td", {}, String(cell ?? "–"))));
    });
  return el(
    "table",
    { ariaLabel: "Launch configurations" },
    el("tr", {}, ...header.map((name) => el("th", {}, name))),
    ...rows,
  );
}

/** @param {Table<Kernel>} reply */
function kernelList({ rows, count }) {
  const items = rows.map(({ name, total }) =>
    el(
      "dd",
      {},
      el("span", "number", amount(total, "nanoseconds")),
      el("code", { className: "clip", title: name }, name),
    ),
  );
  const rest = count > rows.length && el("dd", "muted", `and ${count - rows.length} more`);
  const title = row?.self && row.self !== row.total ? "Kernels in total" : "Kernels";
  return count > 0 && el("dl", "terms", el("dt", {}, title), ...items, rest);
}

const launchLoader = new Loader((/** @type {Table<Kernel>} */ reply) =>
  fill(
    launches,
    row?.kind === "gpu" ? launchTable(reply.rows.flatMap((kernel) => kernel.launches ?? [])) : kernelList(reply),
  ),
);

/** @param {Row} frame has a button for each of its first actions, and a menu for the rest */
function actionButtons(frame) {
  const actions = actionsFor(frame);
  const buttons = actions.slice(0, MAX_BUTTONS).map(([label, action]) => {
    const one = button(label, () => action?.());
    return Object.assign(one, { disabled: !action });
  });
  const more = button("More…", () => openMenu(actions.slice(MAX_BUTTONS), more));
  return [...buttons, actions.length > MAX_BUTTONS && Object.assign(more, { ariaHasPopup: "menu" })];
}

function draw() {
  if (!row) return;
  const symbols = ["file", "binary"].includes(rowsOfTab()) ? [] : (row.symbols ?? []);
  const lines = [...new Set(symbols.flatMap(({ line }) => line ?? []))].sort((a, b) => a - b);
  const close = button("×", () => change({ frame: null }), "quiet icon small", "Close the details");
  // The reply has one entry for each line or address of a symbol.
  const originals = [...new Map(symbols.map((original) => [original.symbol, original])).values()];
  const unmangled = whyUnmangled(row);
  const terms = [
    ...copyable("Name", row.name),
    ...copyable(
      "File",
      row.file,
      lines.length
        ? `line${lines.length > 1 ? "s" : ""} ${lines.slice(0, 12).join(", ")}${lines.length > 12 ? "…" : ""}`
        : "",
    ),
    ...copyable("Library", symbols[0]?.path ?? row.binary),
    ...originals.slice(0, MAX_LISTED).flatMap(originalTerms),
  ];
  const figures = [...weightTerms(row, summary.matched), ...mergedTerm(originals.length)];
  fill(
    panel,
    el("div", "row nowrap actions", el("div", "row grow", ...actionButtons(row)), close),
    connections,
    el(
      "div",
      "columns",
      el("dl", "terms", ...terms),
      el("div", "stack", unmangled && el("p", "muted", unmangled), el("dl", "terms", ...figures), launches),
    ),
  );
}

/** @param {Row} reply */
function show(reply) {
  if (reply.key !== row?.key) fill(launches);
  row = reply;
  panel.hidden = false;
  draw();
  const isKernel = row.kind === "gpu";
  const filter = isKernel ? [...view.getAll("filter"), `frame:key${level()}:equal:${row.key}`] : kernelFilters(row);
  if (!filter) return launchLoader.reset();
  const shape = isKernel ? { detail: "verbose", limit: 0 } : { detail: "basic", limit: MAX_KERNELS };
  launchLoader.load(pathTo("kernels", FRAMES, { filter, base: null, lines: null, ...shape }));
}

function hide() {
  row = null;
  panel.hidden = true;
  loader.reset();
  launchLoader.reset();
}

const loader = new Loader(show, hide);

export const copySelected = () => row && copyName(row);

export function startDetails() {
  onSummary(draw);
  onChange(() => {
    const key = view.get("frame");
    const metric = view.get("tab") === "kernels" ? "gpu_time" : view.get("metric");
    if (!key) return hide();
    draw();
    loader.load(pathTo(`frames/${key}`, FRAMES, { metric, by: rowsOfTab() }));
  });
}
