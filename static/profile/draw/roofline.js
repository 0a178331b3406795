// The roofline plot: each operator's FLOP/s over its operations for each byte, under the device's peaks. Both axes are
// logarithmic, so a point's distance below the roof is its share of the peak.
//
// An operator that only moves data has no place on those axes. It stands in a band on the left, as far below the roof as its
// bytes a second are below the memory's peak.

import { el, fill, svg } from "../../common/dom.js";
import { formatAmount, formatPercent, operatorLabel } from "../../common/format.js";
import { operatorInGraph } from "../actions.js";
import { boot } from "../state/boot.js";
import { changeView, view } from "../state/view.js";
import { categoryColor } from "./categories.js";

/** @import {Operator, Operators} from "../../common/types.js" */

const [WIDTH, HEIGHT] = [300, 220];
const PLOT = { band: 40, left: 92, right: WIDTH - 8, top: 12, bottom: HEIGHT - 30 };
/** The axes, as powers of ten. */
const INTENSITY = { least: 0, most: 4 };
const DECADES_OF_RATE = 4;

/** @type {(value: number, least: number, most: number) => number} from 0 to 1 */
const position = (value, least, most) => Math.max(0, Math.min(1, (Math.log10(value) - least) / (most - least)));

/**
 * @param {Operator[]} rows those with a roof
 * @param {Record<string, number>} peaks the FLOP/s of the number types in use
 * @param {number} bandwidth
 */
function plot(rows, peaks, bandwidth) {
  const highest = Math.log10(Math.max(bandwidth * 100, ...Object.values(peaks))) + 0.2;
  const x = (/** @type {number} */ intensity) =>
    PLOT.left + (PLOT.right - PLOT.left) * position(intensity, INTENSITY.least, INTENSITY.most);
  const y = (/** @type {number} */ rate) =>
    PLOT.bottom - (PLOT.bottom - PLOT.top) * position(rate, highest - DECADES_OF_RATE, highest);
  /** @type {(text: string, x: number, y: number, anchor?: string) => SVGElement} */
  const label = (text, x, y, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
  const parts = [];
  for (let power = Math.ceil(highest - DECADES_OF_RATE); power <= highest; power++)
    parts.push(
      svg("path", { class: "grid", d: `M${PLOT.band} ${y(10 ** power)}H${PLOT.right}` }),
      label(formatAmount(10 ** (power - 12), "count"), PLOT.band - 4, y(10 ** power) + 3, "end"),
    );
  for (let power = INTENSITY.least; power < INTENSITY.most; power++)
    parts.push(label(formatAmount(10 ** power, "count"), x(10 ** power), PLOT.bottom + 12));
  const memoryRoof = `M${PLOT.band} ${y(bandwidth)}H${PLOT.left}`;
  parts.push(svg("path", { class: "roof", d: memoryRoof }));
  for (const [type, peak] of Object.entries(peaks))
    parts.push(
      svg("path", { class: "roof", d: `${memoryRoof}L${x(peak / bandwidth)} ${y(peak)}H${PLOT.right}` }),
      label(type, PLOT.right, y(peak) - 3, "end"),
    );
  parts.push(
    label("TFLOP/s", 0, 9, "start"),
    label("no products", (PLOT.band + PLOT.left) / 2 - 4, PLOT.bottom + 25),
    label("operations for each byte", (PLOT.left + PLOT.right) / 2, PLOT.bottom + 25),
  );
  const longest = Math.max(...rows.map(({ total }) => total));
  const points = rows.map((row, index) => {
    const [bytes, flops] = [row.bytes ?? 1, row.flops ?? 0];
    const intensity = Math.max(1, flops / bytes);
    const about = `${formatAmount(row.total, "nanoseconds")}, ${formatPercent(row.best_time ?? 0, row.total)} of the peak`;
    const point = svg(
      "circle",
      {
        cx: flops ? x(intensity) : PLOT.band + 10 + ((index * 13) % 32),
        cy: y((intensity * bytes * 1e9) / row.total),
        r: 2.5 + 7 * Math.sqrt(row.total / longest),
        fill: categoryColor(row.category),
        class: row.key === view.get("frame") ? "selected" : "",
      },
      svg("title", {}, `${operatorLabel(row)}\n${about}`),
    );
    if (boot.form !== "file") point.addEventListener("click", () => changeView(operatorInGraph(row.key)));
    return point;
  });
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Roofline of the table's rows" };
  return svg("svg", attributes, ...parts, ...points);
}

/**
 * The box that overrides one peak.
 * @param {string} type a number type, or `memory`
 * @param {number | null | undefined} rate
 */
function peakBox(type, rate) {
  const onchange = () => {
    const others = view.getAll("peak").filter((peak) => !peak.startsWith(`${type}=`));
    changeView({ peak: [...others, input.valueAsNumber > 0 ? `${type}=${input.valueAsNumber * 1e12}` : ""] });
  };
  const value = rate ? String(Number((rate / 1e12).toPrecision(6))) : "";
  const input = el("input", { type: "number", min: "0", step: "any", name: `peak ${type}`, value, onchange });
  input.disabled = boot.form === "file";
  return el("label", {}, el("span", {}, type), input, el("span", "muted", type === "memory" ? "TB/s" : "TFLOP/s"));
}

export class Roofline {
  element = el("aside", { className: "roofline", ariaLabel: "Roofline", hidden: true });

  /** @param {Operators} reply */
  show({ rows, device, base_matched: baseMatched }) {
    const { bytes_per_second: bandwidth, flops_per_second: rates } = device;
    const types = [...new Set(rows.flatMap((row) => (row.flops && row.number_type) || []))];
    const peaks = Object.fromEntries(types.flatMap((type) => (rates[type] ? [[type, rates[type]]] : [])));
    const withRoof = rows.filter(({ bound, total }) => bound && total).sort((a, b) => b.total - a.total);
    this.element.hidden = baseMatched !== undefined || rows.every(({ bytes }) => !bytes);
    fill(
      this.element,
      el("strong", { title: device.source ?? "" }, device.name ?? "Unknown device"),
      bandwidth && withRoof.length ? plot(withRoof, peaks, bandwidth) : null,
      boot.form !== "file" &&
        el("p", "muted", "A point’s size is its time. Click one for its graph. Type a peak to override it."),
      el("div", "peaks", ...types.map((type) => peakBox(type, rates[type])), peakBox("memory", bandwidth)),
    );
  }
}
