// The panel for the selected frame. It asks for that one frame at verbose detail, so the tabs need not.

import { copyWithToast } from "../../common/clipboard.js";
import { toast } from "../../common/dialog.js";
import { breakable, button, el, fill, find, term } from "../../common/dom.js";
import { actionsFor } from "../actions.js";
import { launchesBox, showLaunches } from "./launches.js";
import { Loader } from "../state/loader.js";
import { openMenu } from "../controls/menu.js";
import { copyName, whyUnmangled } from "../name.js";
import { onSelectedNode, selectedNode } from "../state/selected_node.js";
import { onSummary, summary } from "../state/summary.js";
import { nodeTerms, weightTerms } from "../controls/tooltip.js";
import { FRAME_STAGES, changeView, onChange, apiPath, tabKey, view } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @import {Original, FunctionRow} from "../../common/types.js" */

const MAX_LISTED = 50;
const MAX_LINES = 12;
const MAX_BUTTONS = 5;
const panel = find("#details");
/** The timeline lists the selected block's launches here. */
export const connectionsBox = el("div");
/** The timeline shows the selected block's duration and arguments here. */
export const argumentsBox = el("div");
/** @type {FunctionRow | null} */
let row = null;

/**
 * A term whose text has a Copy button, or nothing if the text is empty.
 * @param {string} name
 * @param {string | null | undefined} text
 * @param {string} [note]
 */
function copyable(name, text, note) {
  if (!text) return [];
  const copy = Object.assign(
    button("Copy", () => copyWithToast(text), "quiet small"),
    { ariaLabel: `Copy ${name.toLowerCase()}` },
  );
  return term(name, el("span", {}, el("code", {}, ...breakable(text)), note && el("span", "muted", ` ${note}`)), copy);
}

/**
 * The flame graph's selected node wins over the `frame` parameter. When a frame merges several functions, the zoomed
 * call path may hold a different function than the parameter names.
 */
const selectedKey = () => selectedNode?.key ?? view.get("frame");

/** @param {Original} original */
const originalTerms = ({ symbol, demangled }) => [
  ...copyable("Whole name", row?.name.startsWith(demangled) ? null : demangled),
  ...copyable("Symbol", symbol !== demangled && symbol !== row?.name ? symbol : null),
];

/** @param {number} count of the symbols behind the name */
function mergedTerm(count) {
  const listed = count > MAX_LISTED ? ` The first ${MAX_LISTED} are listed.` : "";
  return count > 1 ? term("Sum of", `${count} symbols, which longer names tell apart.${listed}`) : [];
}

/**
 * A button for each of a frame's first actions, and a "More…" menu for the rest.
 * @param {FunctionRow} frame
 */
function actionButtons(frame) {
  // The last action is "Copy name", and the name already has a Copy button.
  const actions = actionsFor(frame).slice(0, -1);
  const buttons = actions.slice(0, MAX_BUTTONS).map(({ label, action }) =>
    Object.assign(
      button(label, () => action?.()),
      { disabled: !action },
    ),
  );
  const more = button("More…", () => openMenu(actions.slice(MAX_BUTTONS), more));
  return [...buttons, actions.length > MAX_BUTTONS && Object.assign(more, { ariaHasPopup: "menu" })];
}

/**
 * The words after "Total" and "Self". The details count the whole function, so they say so when the user has selected
 * only a part of it: one group's row of the kernel table, or one block of the timeline.
 */
function scopeOfFigures() {
  if (tabKey() === "kernels" && view.has("group")) return ", all groups";
  return tabKey() === "timeline" ? ", all calls" : "";
}

/**
 * The line numbers of a frame's symbols, such as "lines 3, 4".
 * @param {Original[]} symbols
 */
function describeLines(symbols) {
  const lines = [...new Set(symbols.flatMap(({ line }) => line ?? []))].sort((a, b) => a - b);
  if (!lines.length) return "";
  const rest = lines.length > MAX_LINES ? ` and ${lines.length - MAX_LINES} more` : "";
  return `${lines.length > 1 ? "lines" : "line"} ${lines.slice(0, MAX_LINES).join(", ")}${rest}`;
}

function draw() {
  if (!row) return;
  const symbols = row.stands_for ? [] : (row.symbols ?? []);
  const close = button("×", () => changeView({ frame: null }), "quiet icon small", "Close the details");
  // The reply has one entry for each line or address of a symbol, and the panel lists each symbol once.
  const originals = [...new Map(symbols.map((original) => [original.symbol, original])).values()];
  const unmangled = whyUnmangled(row);
  const terms = [
    ...copyable("Name", row.name),
    ...copyable("File", row.file, describeLines(symbols)),
    ...copyable("Library", symbols[0]?.path ?? row.binary),
    ...copyable("Build id", symbols[0]?.build_id),
    ...originals.slice(0, MAX_LISTED).flatMap(originalTerms),
  ];
  const nodeWeights = selectedNode && { ...selectedNode.weights, allCalls: row.stands_for ? undefined : row };
  const weights = nodeWeights
    ? nodeTerms(nodeWeights, summary.matched)
    : weightTerms(row, summary.matched, scopeOfFigures());
  const figures = [...weights, ...mergedTerm(originals.length)];
  fill(
    panel,
    el(
      "div",
      "row nowrap actions",
      el("div", "row grow", ...actionButtons({ ...row, part: selectedKey() ?? undefined })),
      close,
    ),
    connectionsBox,
    el(
      "div",
      boot.has_kernels ? "columns with-launches" : "columns",
      el("div", "stack", el("dl", "terms", ...terms), argumentsBox),
      el("div", "stack", unmangled && el("p", "muted", unmangled), el("dl", "terms", ...figures), launchesBox),
    ),
  );
}

/** @param {FunctionRow} reply */
function show(reply) {
  row = reply;
  panel.hidden = false;
  draw();
  showLaunches(row);
}

function hide() {
  row = null;
  panel.hidden = true;
  loader.reset();
  showLaunches(null);
}

const loader = new Loader(show, hide);

export const copySelected = () => (row ? copyName(row) : toast("Select a frame to copy its name."));

/** @param {string | null} key */
function load(key) {
  if (!key) return hide();
  draw();
  // A group can stay selected on a tab that shows no groups.
  loader.load(apiPath(`frames/${key}`, [...FRAME_STAGES, "by"], { group: view.getAll("group") }));
}

export function startDetails() {
  onSummary(draw);
  onSelectedNode(() => load(selectedKey()));
  onChange(() => load(view.get("frame")));
}
