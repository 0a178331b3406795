// A sortable table that fetches its rows as it scrolls.

import { el } from "../../common/dom.js";
import { actionsFor } from "../actions.js";
import { frameColor, swatch } from "../draw/colors.js";
import { formatPercent, formatRate } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { LookAlikes } from "../look_alikes.js";
import { openMenu } from "../controls/menu.js";
import { copyName } from "../name.js";
import { showSummary, summary, formatWeight } from "../state/summary.js";
import { changeView, isFlagOn, view } from "../state/view.js";
import { EmptyState } from "./empty.js";
import { Grid } from "./grid.js";

/**
 * @import {Frame, Rates, ReportPath, Table} from "../../common/types.js"
 * @import {Column} from "./grid.js"
 * @import {Tab} from "./index.js"
 */

/** A request gets three pages: the page at the top of the box, and one page on each side of it. */
const PAGE_ROWS = 100;
/** How many rows are drawn beyond each edge of the box. */
const OVERSCAN_ROWS = 4;
/** All of a path but its last three parts. "…" replaces this, so that a narrow column still shows the file's name. */
const FOLDERS = /^.{8,}(?=([/\\][^/\\]+){3}$)/;

/**
 * A cell that shows a weight as an amount, as a share of the view and as a bar.
 * @param {number} value
 */
export function shareCell(value) {
  const cell = el("div", "share", formatWeight(value), el("span", "muted", formatPercent(value, summary.matched)));
  cell.style.setProperty("--share", `${Math.abs(value / summary.matched) * 100 || 0}%`);
  return cell;
}

/** @type {Column<Rates>} */
export const RATE_COLUMN = {
  title: "Rate",
  width: 112,
  cell: ({ flops_per_second: flops, bytes_per_second: bytes }) =>
    flops ? formatRate(flops, "FLOP/s") : bytes ? formatRate(bytes, "B/s") : "–",
};

/**
 * @param {Frame & {total: number, base_total?: number | null, group?: Record<string, string> | null, color?: string}} row
 * @param {LookAlikes} names
 */
export function nameCell(row, names) {
  const { name, file, binary, total, base_total: before } = row;
  const place = [file !== name && file?.replace(FOLDERS, "…"), binary !== name && binary].filter(Boolean).join(" · ");
  const mark = before !== undefined && (!before ? total && "new" : !total && "removed");
  return el(
    "div",
    { role: "gridcell", className: "split", title: name.slice(0, 2000) },
    before === undefined && swatch(row.color ?? frameColor(row)),
    ...Object.entries(row.group ?? {})
      .filter(([key]) => key !== "operator")
      .map(([key, value]) =>
        el("span", "tag", value ? (value.startsWith(key) ? value : `${key} ${value}`) : `no ${key}`),
      ),
    mark ? el("span", "tag", mark) : null,
    ...names.split(
      name,
      view.get("search")?.trim() ?? "",
      place && el("span", { className: "muted", title: file ?? "" }, place),
    ),
  );
}

/**
 * @template {{key: string, part?: string, name: string, total: number}} T
 * @param {object} spec
 * @param {string} spec.label
 * @param {(page?: Record<string, string | number | null>) => ReportPath<Table<T>>} spec.path the API path of the rows
 * @param {() => string} spec.sort
 * @param {(isComparison: boolean, table: Table<T>) => Column<T>[]} spec.columns the columns after the name
 * @param {(row: T) => Frame & T} spec.frame
 * @param {(reply: Table<T>) => void} [spec.onReply]
 * @returns {Tab}
 */
export function tableTab({ label, path, sort, columns, frame, onReply }) {
  const empty = new EmptyState();
  const grid = new Grid(
    { className: "table", role: "grid", ariaLabel: label },
    { click: select, menu: showMenu, scroll: update, redraw },
  );
  /** @type {Table<T> | null} */
  let table = null;
  let names = new LookAlikes([]);
  /** The index in the whole list of the first row in `table`, and of the first row in the latest request. */
  let offset = 0;
  let requestedOffset = 0;
  /** The path and the order of the list in sight. Both are empty while the tab is closed. */
  let listedPath = "";
  let order = "";
  /** The index of the row that was last selected, or -1. */
  let cursor = -1;
  /** Whether to scroll to the selected row when the next reply arrives. */
  let scrollsToSelection = false;
  /**
   * The `frame` parameter when `table` arrived. `table.frame` is that parameter as one of the reply's own keys, so it
   * counts only while the parameter is unchanged.
   * @type {string | null}
   */
  let frameParamOfReply = null;
  const currentOrder = () => `${sort()} ${isFlagOn("reverse")}`;
  const rowAt = (/** @type {number} */ index) => table?.rows[index - offset];
  const isSelected = (/** @type {T} */ row) =>
    (row.part ?? row.key) === view.get("frame") ||
    (row.key === table?.frame && view.get("frame") === frameParamOfReply);
  /** The row that the keys act on: the row that was last selected if it is in sight, and else the top row in sight. */
  function activeIndex() {
    const { first, end } = grid.inSight;
    return cursor >= first - 1 && cursor >= 0 && cursor < end ? cursor : Math.ceil(first);
  }

  /** @param {Omit<Column<T>, "cell">} column */
  function header({ title, sort: key }) {
    const isSorted = key === sort();
    const onclick = () => changeView({ sort: key ?? null, reverse: isSorted && !isFlagOn("reverse") ? "true" : null });
    // Names normally ascend, and numbers normally descend.
    const ariaSort = isSorted ? (isFlagOn("reverse") === (key === "name") ? "descending" : "ascending") : null;
    const about = key?.endsWith("change") ? "Sorts by the size of the change, up or down" : "";
    return el(
      "div",
      { role: "columnheader", className: key === "name" ? "" : "number", ariaSort },
      key ? el("button", { className: "quiet", name: title, title: about, onclick }, title) : title,
    );
  }

  function draw() {
    if (!table) return;
    const figures = columns(table.base_matched !== undefined, table);
    const name = { title: `Name (${table.count.toLocaleString("en")})`, sort: "name", width: 0 };
    grid.draw({
      headers: [name, ...figures].map(header),
      columns: figures,
      count: table.count,
      current: activeIndex(),
      margin: OVERSCAN_ROWS,
      rowAt(index) {
        const row = rowAt(index);
        return row && { row, name: nameCell(frame(row), names), state: { ariaSelected: String(isSelected(row)) } };
      },
    });
  }

  let rowsInSight = 0;
  /** The table shrinks when the details open below it. If the selected row was in sight, it stays in sight. */
  function redraw() {
    const { first, end } = grid.inSight;
    if (cursor >= first && cursor < first + rowsInSight) grid.reveal(cursor);
    rowsInSight = end - first;
    draw();
  }

  const loader = new Loader((/** @type {Table<T>} */ reply) => {
    table = reply;
    offset = requestedOffset;
    frameParamOfReply = view.get("frame");
    names = new LookAlikes(reply.rows);
    showSummary(reply);
    onReply?.(reply);
    empty.setMessage(!reply.count && "Nothing matches this view.");
    const selectedRow = scrollsToSelection ? reply.frame_row : undefined;
    scrollsToSelection = false;
    cursor = selectedRow ?? cursor;
    draw();
    if (selectedRow !== undefined) grid.reveal(selectedRow);
  });

  function update() {
    const list = path();
    if (list !== listedPath) {
      listedPath = list;
      cursor = -1;
      grid.element.scrollTop = 0;
      // After sorting, people read from the top. After any other change, the table scrolls to the selected row.
      scrollsToSelection = order === "" || order === currentOrder();
      order = currentOrder();
    }
    requestedOffset = Math.max(0, Math.floor(grid.inSight.first / PAGE_ROWS) - 1) * PAGE_ROWS;
    const page = path({ offset: requestedOffset, limit: 3 * PAGE_ROWS, frame: view.get("frame") });
    loader.load(page);
    draw();
  }

  /** @param {number} index */
  function select(index) {
    const row = rowAt(index);
    if (!row) return;
    cursor = index;
    grid.reveal(index);
    changeView({ frame: row.part ?? row.key }, "row");
  }

  /**
   * @param {number} index
   * @param {{x: number, y: number} | Element} at
   */
  function showMenu(index, at) {
    const row = rowAt(index);
    if (row) openMenu(actionsFor(frame(row)), at);
  }

  grid.element.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.target !== grid.element) return;
    const [index, row] = [activeIndex(), rowAt(activeIndex())];
    const isChosen = row && isSelected(row);
    if (step) select(rowAt(index + step) ? index + step : index);
    else if (event.key === "Enter" && !isChosen) select(index);
    else if (event.key === "." || event.key === "Enter") showMenu(index, grid.currentRow);
    else if (event.key === "y" && row) copyName(frame(row));
    else return;
    event.preventDefault();
  };
  return {
    element: el("div", "tab", grid.element, empty.element),
    path,
    update,
    leave() {
      loader.reset();
      listedPath = order = "";
    },
    focus: () => grid.element.focus(),
  };
}
