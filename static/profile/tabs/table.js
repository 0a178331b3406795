// A sortable table that holds only the rows in sight, and fetches them as it scrolls.

import { el, fill } from "../../common/dom.js";
import { actionsFor } from "../actions.js";
import { frameColor, swatch } from "../draw/colors.js";
import { percent } from "../format.js";
import { Loader } from "../state/loader.js";
import { LookAlikes } from "../look_alikes.js";
import { openMenu } from "../controls/menu.js";
import { copyName } from "../name.js";
import { showSummary, summary, weight } from "../state/summary.js";
import { change, isOn, view } from "../state/view.js";
import { Empty } from "./empty.js";

/**
 * @import {Frame, Table} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

/**
 * @template T
 * @typedef {{title: string, sort?: string, width: number, cell: (row: T) => Node | string}} Column
 */

const ROW = 26;
const PAGE = 100;
/** All of a path but its last three parts, which a narrow column would cut off. */
const FOLDERS = /^.{8,}(?=([/\\][^/\\]+){3}$)/;

/** @param {number} value as an amount, a share of the view and a bar */
export function shareCell(value) {
  const cell = el("div", "share", weight(value), el("span", "muted", percent(value, summary.matched)));
  cell.style.setProperty("--share", `${Math.abs(value / summary.matched) * 100 || 0}%`);
  return cell;
}

/**
 * @param {Frame & {total: number, base_total?: number, group?: Record<string, string>}} row
 * @param {LookAlikes} names
 */
function nameCell(row, names) {
  const { name, file, binary, total, base_total: before } = row;
  const place = [file !== name && file?.replace(FOLDERS, "…"), binary !== name && binary].filter(Boolean).join(" · ");
  const mark = before !== undefined && (!before ? total && "new" : !total && "removed");
  return el(
    "div",
    { role: "gridcell", className: "split", title: name.slice(0, 2000) },
    before === undefined && swatch(frameColor(row)),
    ...Object.entries(row.group ?? {}).map(([key, value]) =>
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
 * @param {() => string} spec.path with the order, but without the window
 * @param {() => string} spec.sort
 * @param {(isComparison: boolean, table: Table<T>) => Column<T>[]} spec.columns those after the name
 * @param {(row: T) => Frame & T} spec.frame
 * @returns {Tab}
 */
export function tableTab({ label, path, sort, columns, frame }) {
  const [head, body, empty] = [
    el("div", { role: "row", className: "head" }),
    el("div", { role: "rowgroup", className: "rows" }),
    new Empty(),
  ];
  const grid = el("div", { className: "table", role: "grid", tabIndex: 0, ariaLabel: label }, head, body);
  /** @type {Table<T> | null} */
  let table = null;
  let names = new LookAlikes([]);
  let [offset, asked, listed, cursor] = [0, 0, "", -1];
  let [order, seeksSelection] = ["", false];
  const currentOrder = () => `${sort()} ${isOn("reverse")}`;
  const rowAt = (/** @type {number} */ index) => table?.rows[index - offset];
  const isSelected = (/** @type {T} */ row) =>
    (row.part ?? row.key) === view.get("frame") || (row.key === table?.frame && view.get("frame") === mapped);
  /** The row that keys act on: the last one chosen, unless that has been scrolled away. */
  function current() {
    const [first, end] = [grid.scrollTop / ROW, (grid.scrollTop + grid.clientHeight) / ROW];
    return cursor >= first - 1 && cursor >= 0 && cursor < end ? cursor : Math.ceil(first);
  }
  /** @param {number} index */
  const reveal = (index) =>
    (grid.scrollTop = Math.min(index * ROW, Math.max(grid.scrollTop, (index + 2) * ROW - grid.clientHeight)));
  /** @type {string | null} the selection that `table.frame` is about */
  let mapped = null;

  /** @param {Omit<Column<T>, "cell">} column */
  function header({ title, sort: key }) {
    const isSorted = key === sort();
    const onclick = () => change({ sort: key ?? null, reverse: isSorted && !isOn("reverse") ? "true" : null });
    const ariaSort = isSorted ? (isOn("reverse") === (key === "name") ? "descending" : "ascending") : null;
    const about = key?.endsWith("change") ? "Sorts by the size of the change, up or down" : "";
    return el(
      "div",
      { role: "columnheader", className: key === "name" ? "" : "number", ariaSort },
      key ? el("button", { className: "quiet", name: title, title: about, onclick }, title) : title,
    );
  }

  function draw() {
    if (!table) return;
    const all = columns(table.base_matched !== undefined, table);
    grid.style.setProperty("--columns", `minmax(0, 1fr) ${all.map(({ width }) => `${width}px`).join(" ")}`);
    grid.style.setProperty("--figures", `${all.reduce((sum, { width }) => sum + width, 0)}px`);
    grid.ariaRowCount = String(table.count + 1);
    body.style.height = `${table.count * ROW}px`;
    fill(
      head,
      header({ title: `Name (${table.count.toLocaleString("en")})`, sort: "name", width: 0 }),
      ...all.map(header),
    );
    const first = Math.floor(grid.scrollTop / ROW);
    const lines = Array.from({ length: Math.ceil(grid.clientHeight / ROW) + 8 }, (_, at) => {
      const [index, row] = [first + at - 4, rowAt(first + at - 4)];
      if (!row) return null;
      const cells = all.map(({ cell }) => el("div", { role: "gridcell", className: "number" }, cell(row)));
      const line = el(
        "div",
        { role: "row", id: `row-${index}`, ariaRowIndex: String(index + 2), ariaSelected: String(isSelected(row)) },
        nameCell(frame(row), names),
        ...cells,
      );
      line.classList.toggle("current", index === current());
      line.style.top = `${index * ROW}px`;
      return line;
    });
    fill(body, ...lines);
    if (rowAt(current())) grid.setAttribute("aria-activedescendant", `row-${current()}`);
    else grid.removeAttribute("aria-activedescendant");
  }

  const loader = new Loader((/** @type {Table<T>} */ reply) => {
    [table, offset, mapped] = [reply, asked, view.get("frame")];
    names = new LookAlikes(reply.rows);
    showSummary(reply);
    empty.say(!reply.count && "Nothing matches this view.");
    const selectedRow = seeksSelection ? reply.frame_row : undefined;
    seeksSelection = false;
    cursor = selectedRow ?? cursor;
    // Drawing gives the table its height, without which it cannot scroll.
    draw();
    if (selectedRow !== undefined) reveal(selectedRow);
  });

  function update() {
    const list = path();
    if (list !== listed) {
      [listed, cursor, grid.scrollTop] = [list, -1, 0];
      // A new order is for reading from its top. Any other new list shows where the selected row has gone.
      seeksSelection = order === "" || order === currentOrder();
      order = currentOrder();
    }
    asked = Math.max(0, Math.floor(grid.scrollTop / ROW / PAGE) - 1) * PAGE;
    loader.load(`${list}&offset=${asked}&limit=${3 * PAGE}${view.has("frame") ? `&frame=${view.get("frame")}` : ""}`);
    draw();
  }

  /** @param {number} index */
  function select(index) {
    const row = rowAt(index);
    if (!row) return;
    cursor = index;
    reveal(index);
    change({ frame: row.part ?? row.key }, "row");
  }

  /** @param {MouseEvent} event */
  const indexAt = ({ clientY }) => Math.floor((clientY - body.getBoundingClientRect().top) / ROW);
  /**
   * @param {number} index
   * @param {{x: number, y: number} | Element} at
   */
  const showMenu = (index, at) => {
    const row = rowAt(index);
    if (row) openMenu(actionsFor(frame(row)), at);
  };
  body.onclick = (event) => select(indexAt(event));
  body.oncontextmenu = (event) => {
    event.preventDefault();
    showMenu(indexAt(event), event);
  };
  grid.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.target !== grid) return;
    const [index, row] = [current(), rowAt(current())];
    const isChosen = row && isSelected(row);
    if (step) select(rowAt(index + step) ? index + step : index);
    else if (event.key === "Enter" && !isChosen) select(index);
    else if (event.key === "." || event.key === "Enter") showMenu(index, body.querySelector(".current") ?? head);
    else if (event.key === "y" && row) copyName(frame(row));
    else return;
    event.preventDefault();
  };
  grid.onscroll = update;
  let height = 0;
  new ResizeObserver(() => {
    // The details of a row open over the bottom of the table.
    if (cursor * ROW >= grid.scrollTop && cursor * ROW < grid.scrollTop + height) reveal(cursor);
    height = grid.clientHeight;
    draw();
  }).observe(grid);
  addEventListener("themechange", draw);
  return {
    element: el("div", "tab", grid, empty.element),
    path,
    update,
    leave() {
      loader.reset();
      listed = order = "";
    },
    focus: () => grid.focus(),
  };
}
