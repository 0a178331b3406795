// Opens a line of source into its instructions.

import { get } from "../../common/api.js";
import { attempt } from "../../common/dialog.js";
import { button, el } from "../../common/dom.js";
import { boot } from "../state/boot.js";
import { SAMPLE_STAGES, apiPath } from "../state/view.js";
import { shareCell } from "../tabs/table.js";
import { LINE_HEIGHT } from "./lines.js";

/** @import {Instruction, SourceLine} from "../../common/types.js" */

/** @param {Instruction | undefined} instruction */
const lineOf = (instruction) => instruction?.calls.findLast(({ line }) => line)?.line;

/**
 * @param {(Node | string)[]} cells self, total, address and text
 */
function instructionRow([self, total, address, ...text]) {
  return el(
    "div",
    { role: "row", className: "instruction" },
    el("div", { role: "cell", className: "weight" }, self),
    el("div", { role: "cell", className: "weight" }, total),
    el("div", { role: "rowheader", className: "line-number" }, address),
    el("code", { role: "cell" }, ...text),
  );
}

/**
 * @param {Instruction[]} instructions those of one function of the binary
 * @param {number | null} line
 */
function rowsOfLine(instructions, line) {
  const byAddress = new Map(instructions.map((instruction) => [instruction.address, instruction]));
  return instructions.flatMap(({ address, text, self, total, calls, jumps_to: target }) => {
    const depth = calls.findIndex((call) => call.line === line);
    if (depth < 0) return [];
    const inlined = calls.slice(depth + 1).map(({ name }) => name);
    const targetLine = target && lineOf(byAddress.get(target));
    const direction = target && (Number(target) <= Number(address) ? "↑ back" : "↓ on");
    const remarks = [
      direction && `${direction}${targetLine ? ` to line ${targetLine}` : ""}`,
      inlined.length > 0 && `inlined ${inlined.join(" › ")}`,
    ];
    const remark = el("span", "comment", remarks.filter(Boolean).join(", "));
    const weights = [self, total].map((weight) => (weight ? shareCell(weight) : ""));
    return [instructionRow([...weights, address.slice(2), `  ${text.padEnd(42)} `, remark])];
  });
}

/** @param {SourceLine} line */
async function loadRows({ line, key = "" }) {
  const { assembly = [] } = await get(
    apiPath("source", SAMPLE_STAGES, { frame: key, assembly: "true", detail: "basic" }),
  );
  const rows = assembly.flatMap(({ name, instructions }) => {
    const ofLine = rowsOfLine(instructions, line);
    const heading = instructionRow(["", "", "", el("span", "comment", `  in ${name}:`)]);
    return assembly.length > 1 && ofLine.length ? [heading, ...ofLine] : ofLine;
  });
  const missing = `  The binary is not at hand.${boot.may_change ? " Drop it here to see its instructions." : ""}`;
  return rows.length ? rows : [instructionRow(["", "", "", el("span", "comment", missing)])];
}

/**
 * Gives a line's row the button that opens and closes its instructions.
 * @param {HTMLElement} row
 * @param {SourceLine} line
 */
export function offerInstructions(row, line) {
  /** @type {HTMLElement[]} */
  let shown = [];
  async function toggle() {
    const rows = shown.length ? [] : await loadRows(line);
    for (const old of shown) old.remove();
    row.after(...(shown = rows));
    opener.ariaExpanded = String(rows.length > 0);
    const block = row.parentElement;
    if (block) block.style.height = `${block.children.length * LINE_HEIGHT}px`;
  }
  const opener = button("", () => attempt(toggle), "opener", `Instructions of line ${line.line}`);
  opener.ariaExpanded = "false";
  opener.addEventListener("click", (event) => event.stopPropagation());
  row.querySelector(".line-number")?.prepend(opener);
}
