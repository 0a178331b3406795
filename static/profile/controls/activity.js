// The strip above the graph: weight over time. Dragging on it narrows every view.

import { el, find } from "../../common/dom.js";
import { palette } from "../draw/colors.js";
import { prepareCanvas } from "../draw/surface.js";
import { formatAmount, formatTime } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { RANGE_KEYS, timeRange, setRange, ticks } from "../state/range.js";
import { onSummary } from "../state/summary.js";
import { SAMPLE_STAGES, WHOLE_TIME, changeView, onChange, apiPath, view } from "../state/view.js";
import { boot } from "../state/boot.js";

const strip = find("#activity");
const canvas = find("canvas", HTMLCanvasElement, strip);
/** The bars and the axis. They stay the same while the range moves, and are slow to paint in every frame. */
const backdrop = el("canvas");
const reset = find("#range");
/** @type {number[]} */
let buckets = [];
/** @type {{start: number, end: number} | null} the times at which a drag began and at which the pointer is now */
let drag = null;

/** @param {{start: number, end: number}} drag may run from right to left */
const rangeOf = ({ start, end }) => ({ from: Math.min(start, end), to: Math.max(start, end) });

/**
 * The height of each bar. A recording with few samples in each bucket would look like a comb of spikes, so each of its
 * bars sums eight buckets.
 */
function barWeights() {
  const isSparse = buckets.filter(Boolean).length > 20 && new Set(buckets).size < 8;
  const perBar = isSparse ? 8 : 1;
  return Array.from({ length: Math.ceil(buckets.length / perBar) }, (_, index) =>
    buckets.slice(index * perBar, (index + 1) * perBar).reduce((sum, bucket) => sum + Math.abs(bucket), 0),
  );
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} height
 */
function paintBars(context, width, height) {
  const weights = barWeights();
  const largest = Math.max(...weights) || 1;
  const barWidth = width / weights.length;
  context.fillStyle = palette().activity;
  context.beginPath();
  weights.forEach((weight, index) => {
    if (weight) context.rect(index * barWidth, height, barWidth, -Math.max(1, (weight / largest) * (height - 15)));
  });
  context.fill();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 */
function paintAxis(context, width) {
  context.fillStyle = palette().muted;
  context.font = `10px ${getComputedStyle(canvas).fontFamily}`;
  const axis = ticks(0, boot.duration, width);
  for (const time of axis.times) {
    const x = (time / boot.duration) * width;
    context.fillRect(Math.round(x), 0, 1, 5);
    context.fillText(formatTime(time, axis.step), x + 4, 8);
  }
}

/**
 * Fades what lies outside the time range, and marks the range's edges.
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} height
 */
function paintRange(context, width, height) {
  const { from, to } = drag ? rangeOf(drag) : timeRange();
  if (to - from === boot.duration) return;
  const left = (from / boot.duration) * width;
  const right = (to / boot.duration) * width;
  context.fillStyle = palette().veil;
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width - right, height);
  context.fillStyle = palette().text;
  for (const edge of [left, right - 1]) context.fillRect(edge, 0, 1, height);
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return;
  const context = prepareCanvas(canvas, width, height);
  if (backdrop.width !== canvas.width || backdrop.height !== canvas.height) paintBackdrop(width, height);
  context.drawImage(backdrop, 0, 0, width, height);
  paintRange(context, width, height);
}

/**
 * @param {number} width
 * @param {number} height
 */
function paintBackdrop(width, height) {
  const context = prepareCanvas(backdrop, width, height);
  paintBars(context, width, height);
  paintAxis(context, width);
}

function drawAfresh() {
  backdrop.width = 0;
  draw();
}

/** @param {PointerEvent} event */
const timeAt = (event) => Math.max(0, Math.min(1, event.offsetX / canvas.clientWidth)) * boot.duration;

export function startActivity() {
  if (!boot.duration) return;
  strip.hidden = false;
  const loader = new Loader((/** @type {{buckets: number[]}} */ reply) => {
    buckets = reply.buckets;
    drawAfresh();
  });
  const showAll = () => changeView({ from: null, to: null });
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { start: timeAt(event), end: timeAt(event) };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    drag.end = timeAt(event);
    draw();
  };
  canvas.onlostpointercapture = () => {
    const { from, to } = rangeOf(drag ?? { start: 0, end: 0 });
    drag = null;
    const pixels = ((to - from) / boot.duration) * canvas.clientWidth;
    if (pixels > 2) setRange(from, to);
    draw();
  };
  canvas.onkeydown = ({ key }) => RANGE_KEYS[{ ArrowLeft: "[", ArrowRight: "]" }[key] ?? ""]?.();
  canvas.ondblclick = reset.onclick = showAll;
  canvas.title = "Drag to narrow every view to a time range";
  onSummary(draw);
  new ResizeObserver(draw).observe(canvas);
  addEventListener("themechange", drawAfresh);
  onChange(() => {
    const { from, to } = timeRange();
    reset.hidden = !view.has("from") && !view.has("to");
    reset.textContent = `${formatAmount(to - from, "nanoseconds")} from ${formatTime(from, (to - from) / 10)} ×`;
    loader.load(apiPath("activity", SAMPLE_STAGES, { ...WHOLE_TIME, normalize: null, width: 480, detail: "basic" }));
    draw();
  });
}
