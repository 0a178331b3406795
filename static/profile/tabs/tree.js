// The Call tree tab: a table of call paths that opens row by row.

import { get } from "../../common/api.js";
import { attempt } from "../../common/dialog.js";
import { button, el, fill } from "../../common/dom.js";
import { changeLabel, formatAmount } from "../../common/format.js";
import { actionsFor } from "../actions.js";
import { openMenu } from "../controls/menu.js";
import { LookAlikes } from "../look_alikes.js";
import { copyName } from "../name.js";
import { Loader } from "../state/loader.js";
import { formatWeight, showSummary, summary } from "../state/summary.js";
import { GRAPH_STAGES, apiPath, changeView, isFlagOn, view } from "../state/view.js";
import { EmptyState } from "./empty.js";
import { Grid, ROW_HEIGHT } from "./grid.js";
import { nameCell, shareCell } from "./table.js";
import { FIRST_ROWS, TreeRows, keyOf, pathTo } from "./tree_rows.js";

/**
 * @import {CallTree, TreeRow} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 * @import {Column} from "./grid.js"
 * @import {TreeNode} from "./tree_rows.js"
 */

const HEAVIEST_PATH_DEPTH = 200;
const LONG_TRUNK = 5;
const NO_LOOK_ALIKES = new LookAlikes([]);

/** @returns {Column<TreeRow>[]} */
function columns() {
  const { unit } = summary.metric;
  /** @type {Column<TreeRow>[]} Bottom-up, a row's `self` is of the stacks that start there, which says little. */
  const all =
    summary.base_matched === undefined
      ? [
          { title: "Total", width: innerWidth < 700 ? 130 : 160, cell: (row) => shareCell(row.total) },
          { title: "Self", width: 160, cell: (row) => shareCell(row.self) },
        ]
      : [
          { title: "Total change", width: 150, cell: (row) => changeLabel(row.base_total ?? 0, row.total, unit) },
          { title: "Total before", width: 96, cell: (row) => formatWeight(row.base_total ?? 0) },
          { title: "Total after", width: 96, cell: (row) => formatWeight(row.total) },
          { title: "Self change", width: 150, cell: (row) => changeLabel(row.base_self ?? 0, row.self, unit, true) },
        ];
  return innerWidth < 700 ? all.slice(0, 1) : isFlagOn("invert") ? all.slice(0, -1) : all;
}

/** @param {Record<string, string | number>} extra */
const requestPath = (extra) => apiPath("tree", GRAPH_STAGES, extra);

const selection = () => `${view.get("frame") ?? ""} ${view.get("row") ?? ""}`;

/**
 * The call path of a node from the root, in the keys that the tree's rows have.
 * @param {string} focus may be from a view with other presets or names
 */
const resolved = async (focus) => (focus ? (await get(requestPath({ focus, limit: 1 }))).focus : "");

/** @param {Record<string, string>} wanted a search or a frame */
async function widestMatch(wanted) {
  const { matches } = await get(apiPath("matches", GRAPH_STAGES, { ...wanted, detail: "basic" }));
  const zoom = view.get("focus") ?? "";
  return resolved((matches.find(({ focus }) => focus.startsWith(zoom)) ?? matches[0])?.focus ?? "");
}

/** The selected row, or else the widest call of the selected function. */
function selectedPath() {
  const [focus, row, frame] = ["focus", "row", "frame"].map((name) => view.get(name) ?? "");
  if (frame && !row.endsWith(frame)) return widestMatch({ frame });
  return resolved(row && [focus, row].filter(Boolean).join("."));
}

/** @implements {Tab} */
class TreeTab {
  #grid = new Grid(
    { className: "table tree", role: "treegrid", ariaLabel: "Call tree" },
    {
      click: (index, { target, detail }) => {
        const isOnArrow = target instanceof Element && target.matches(".arrow");
        const toggles = isOnArrow || detail === 2 || !this.#rows?.list[index]?.row;
        this.#enqueue(() => (toggles ? this.#toggle(index) : this.#select(index)));
      },
      menu: (index, at) => this.#showMenu(index, at),
      scroll: () => this.#draw(),
      redraw: () => this.#showCursor(),
    },
  );
  #caption = el("div", "caption");
  #empty = new EmptyState();
  element = el("div", "tab", this.#caption, this.#grid.element, this.#empty.element);
  /** @type {TreeRows | null} */
  #rows = null;
  /** The index of the row that the keys act on. */
  #cursor = 0;
  /** What the cursor has followed: the selection, and the search. */
  #followed = { selection: "", search: "" };
  /** Keys and clicks wait for one another, so that quick typing acts on rows that have arrived. */
  #queue = Promise.resolve();
  #loader = new Loader((/** @type {CallTree} */ reply) => {
    showSummary({ ...reply, frame: undefined });
    this.#rows = new TreeRows(reply, requestPath);
    this.#empty.setMessage(!this.#rows.list.length && "No samples match this view.");
    const hint = isFlagOn("invert")
      ? "Bottom-up: the functions that do the work, and under each its callers."
      : "Top-down: under each function are those that it calls.";
    const zoom = reply.focus
      ? [
          el("strong", "clip", `Below ${reply.frame.name}`),
          button("Show the whole tree", () => changeView({ focus: null })),
        ]
      : [];
    fill(this.#caption, ...zoom, el("span", {}, `${hint} → opens a row, ← closes it, and * opens its heaviest path.`));
    // Below a long trunk the table starts at the first branch, since the rows above it all say the same.
    const { list } = this.#rows;
    const trunkEnd = list.findIndex(({ childCount, parent }) => childCount !== 1 || parent?.childCount !== 1);
    this.#cursor = trunkEnd >= LONG_TRUNK && list[trunkEnd].childCount ? trunkEnd : 0;
    this.#followed = { selection: " ", search: "" };
    this.#draw();
    this.#grid.element.scrollTop = this.#cursor * ROW_HEIGHT;
    this.update();
  });

  constructor() {
    this.#grid.element.onkeydown = (event) => {
      const action = !(event.ctrlKey || event.metaKey || event.altKey) && this.#actionOf(event.key);
      if (!action) return;
      event.preventDefault();
      this.#enqueue(action);
    };
  }

  path = () => requestPath({ depth: HEAVIEST_PATH_DEPTH, limit: FIRST_ROWS });

  update() {
    this.#loader.load(this.path());
    const [rows, before] = [this.#rows, this.#followed];
    const now = { selection: selection(), search: view.get("search")?.trim() ?? "" };
    this.#draw();
    if (!rows || (now.selection === before.selection && now.search === before.search)) return;
    this.#followed = now;
    // A tree that has just opened goes to its selected row, if it has one, whatever the search.
    const followsSearch =
      now.search && now.search !== before.search && (now.selection === before.selection || !view.has("row"));
    this.#enqueue(async () => {
      const path = await (followsSearch ? widestMatch({ search: now.search }) : selectedPath());
      const below = path.startsWith(rows.focus) ? path.slice(rows.focus.length).split(".").filter(Boolean) : [];
      const node = await rows.reveal(below);
      if (rows === this.#rows && below.length) this.#cursor = Math.max(0, rows.list.indexOf(node));
    });
  }

  leave() {
    this.#loader.reset();
    this.#rows = null;
  }

  focus() {
    this.#grid.element.focus();
  }

  /** @param {() => unknown} action */
  #enqueue(action) {
    this.#grid.element.ariaBusy = "true";
    const done = this.#queue.then(() => attempt(async () => action()));
    this.#queue = done;
    done.then(() => {
      this.#showCursor();
      if (this.#queue === done) this.#grid.element.ariaBusy = "false";
    });
  }

  /** @param {string} key */
  #actionOf(key) {
    const page = Math.max(1, Math.floor(this.#grid.element.clientHeight / ROW_HEIGHT) - 2);
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[key];
    if (step) return () => this.#select(this.#cursor + step);
    /** @type {Record<string, ((node: TreeNode, rows: TreeRows) => unknown) | undefined>} */
    const actions = {
      ArrowRight: (node) => (node.isOpen ? this.#select(this.#cursor + 1) : this.#toggle(this.#cursor)),
      ArrowLeft: (node, rows) =>
        node.isOpen ? rows.close(node) : node.depth > 0 && this.#select(rows.list.indexOf(node.parent ?? node)),
      Enter: (node) => (node.row && !view.has("frame") ? this.#select(this.#cursor) : this.#toggle(this.#cursor)),
      "*": (node, rows) => rows.openHeaviestPath(node, HEAVIEST_PATH_DEPTH),
      ".": () => this.#showMenu(this.#cursor, this.#grid.currentRow),
      y: ({ row }) => row && copyName(row),
    };
    const action = actions[key];
    return action && (() => this.#rows?.list[this.#cursor] && action(this.#rows.list[this.#cursor], this.#rows));
  }

  /** @param {number} index */
  #select(index) {
    const list = this.#rows?.list ?? [];
    this.#cursor = Math.max(0, Math.min(list.length - 1, index));
    const node = list[this.#cursor];
    if (!node?.row) return;
    const [frame, row] = [keyOf(node), pathTo(node).join(".")];
    this.#followed.selection = `${frame} ${row}`;
    changeView({ frame, row }, "row");
  }

  /** @param {number} index */
  async #toggle(index) {
    const node = this.#rows?.list[index];
    if (!node) return;
    this.#cursor = index;
    await (node.isOpen ? this.#rows?.close(node) : this.#rows?.open(node));
  }

  /**
   * @param {number} index
   * @param {{x: number, y: number} | Element} at
   */
  #showMenu(index, at) {
    const row = this.#rows?.list[index]?.row;
    // The row's self weight is that of one call path, which says nothing of the function's.
    if (row) openMenu(actionsFor({ ...row, self: undefined }), at);
  }

  #showCursor() {
    this.#draw();
    this.#grid.reveal(this.#cursor);
  }

  #draw() {
    const [list, figures, { first, end }] = [this.#rows?.list ?? [], columns(), this.#grid.inSight];
    const header = (/** @type {string} */ title, className = "") =>
      el("div", { role: "columnheader", className }, title);
    // Indents count from the shallowest row in sight, so a deep path does not leave the table.
    const shallowest = Math.min(...list.slice(Math.floor(first), Math.ceil(end)).map(({ depth }) => depth));
    this.#grid.draw({
      headers: [header("Call path"), ...figures.map(({ title }) => header(title, "number"))],
      columns: figures,
      count: list.length,
      current: this.#cursor,
      margin: 0,
      rowAt: (index) => list[index] && this.#gridRow(list[index], index, shallowest),
    });
  }

  /**
   * @param {TreeNode} node
   * @param {number} index
   * @param {number} shallowest
   */
  #gridRow({ row, parent, depth, isOpen }, index, shallowest) {
    const unlisted = parent ? parent.childCount - parent.children.length + 1 : 0;
    const name = row
      ? nameCell(row, NO_LOOK_ALIKES)
      : el(
          "div",
          { role: "gridcell", className: "split" },
          el("span", "muted", `${formatAmount(unlisted, "count")} more…`),
        );
    name.prepend(el("span", { className: "arrow", ariaHidden: "true" }));
    name.style.setProperty("--indent", String(Math.max(0, depth - shallowest)));
    const state = {
      ariaLevel: String(depth + 1),
      ariaExpanded: row?.has_children ? String(isOpen) : null,
      ariaSelected: String(index === this.#cursor && [row?.key, row?.part].includes(view.get("frame") ?? "")),
    };
    return { row, name, state };
  }
}

const treeTab = () => new TreeTab();

/** @type {import("./index.js").TabEntry} */
export const TREE_TAB = {
  key: "tree",
  name: "Call tree",
  isOffered: true,
  ignores: [],
  create: treeTab,
};
