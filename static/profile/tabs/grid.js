// The table of the call tree, the functions and the kernels. It holds only the rows in sight.

import { el, fill } from "../../common/dom.js";

/**
 * @template Row
 * @typedef {{title: string, sort?: string, width: number, cell: (row: Row) => Node | string}} Column
 */

/**
 * @template Row
 * @typedef {object} GridRow
 * @property {HTMLElement} name the first cell
 * @property {Row | null} row null leaves the other cells empty
 * @property {Record<string, string | null>} state its ARIA properties
 */

export const ROW_HEIGHT = 26;

export class Grid {
  #head = el("div", { role: "row", className: "head" });
  #body = el("div", { role: "rowgroup", className: "rows" });

  /**
   * @param {{className: string, role: string, ariaLabel: string}} properties
   * @param {object} on
   * @param {(index: number, event: MouseEvent) => void} on.click
   * @param {(index: number, at: MouseEvent) => void} on.menu
   * @param {() => void} on.scroll
   * @param {() => void} on.redraw after a change of size or theme
   */
  constructor(properties, on) {
    this.element = el("div", { ...properties, tabIndex: 0 }, this.#head, this.#body);
    const indexAt = (/** @type {MouseEvent} */ { clientY }) =>
      Math.floor((clientY - this.#body.getBoundingClientRect().top) / ROW_HEIGHT);
    this.#body.onclick = (event) => on.click(indexAt(event), event);
    this.#body.oncontextmenu = (event) => {
      event.preventDefault();
      on.menu(indexAt(event), event);
    };
    this.element.onscroll = on.scroll;
    new ResizeObserver(on.redraw).observe(this.element);
    addEventListener("themechange", on.redraw);
  }

  /** The indexes of the first row in sight and of the row after the last. Both may be fractions. */
  get inSight() {
    const { scrollTop, clientHeight } = this.element;
    return { first: scrollTop / ROW_HEIGHT, end: (scrollTop + clientHeight) / ROW_HEIGHT };
  }

  /** Where a menu that a key opens belongs. */
  get currentRow() {
    return this.#body.querySelector(".current") ?? this.#head;
  }

  /** @param {number} index the table must have been drawn, since it cannot scroll without its height */
  reveal(index) {
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(scrollTop, (index + 2) * ROW_HEIGHT - clientHeight));
  }

  /**
   * @template Row
   * @param {object} table
   * @param {HTMLElement[]} table.headers
   * @param {Column<Row>[]} table.columns those after the name
   * @param {number} table.count
   * @param {number} table.current the index of the row that the keys act on
   * @param {number} table.margin how many rows to draw beyond each edge
   * @param {(index: number) => GridRow<Row> | undefined} table.rowAt
   */
  draw({ headers, columns, count, current, margin, rowAt }) {
    const { style } = this.element;
    style.setProperty("--columns", `minmax(0, 1fr) ${columns.map(({ width }) => `${width}px`).join(" ")}`);
    style.setProperty("--figures", `${columns.reduce((sum, { width }) => sum + width, 0)}px`);
    this.element.ariaRowCount = String(count + 1);
    this.#body.style.height = `${count * ROW_HEIGHT}px`;
    fill(this.#head, ...headers);
    const rows = [];
    for (let index = Math.floor(this.inSight.first) - margin; index < this.inSight.end + margin; index++) {
      const shown = rowAt(index);
      if (!shown) continue;
      const { name, row, state } = shown;
      const cells = columns.map(({ cell }) => el("div", { role: "gridcell", className: "number" }, row && cell(row)));
      const element = el(
        "div",
        { role: "row", id: `row-${index}`, ariaRowIndex: String(index + 2), ...state },
        name,
        ...cells,
      );
      element.classList.toggle("current", index === current);
      element.style.top = `${index * ROW_HEIGHT}px`;
      rows.push(element);
    }
    fill(this.#body, ...rows);
    if (this.#body.querySelector(".current")) this.element.setAttribute("aria-activedescendant", `row-${current}`);
    else this.element.removeAttribute("aria-activedescendant");
  }
}
