// A job's outliers, and a heat map of its ranks by their steps.

import { el, fill } from "../../common/dom.js";
import { boot } from "../state/boot.js";
import { changeView, view } from "../state/view.js";
import { changesFor } from "./findings.js";
import { freshStart, section, time, viewLink } from "./parts.js";

/** @import {Outlier, Overview, Step} from "../../common/types.js" */

const LEAST_RANKS = 3;
/** More columns than this go on in a further band. */
const BAND_COLUMNS = 128;
const MAX_HEIGHT = 360;
const BAND_GAP = 6;
/** A cell has the full colour only if it is above the median by this share of a step, so that noise stays pale. */
const LEAST_FULL_SHARE = 0.2;

/** @type {Record<string, (step: Step) => number>} */
const FIGURES = {
  "Step time": (step) => step.time,
  "Step time, without waiting": (step) => step.time - step.split.exposed_communication / (step.device_count || 1),
  Compute: (step) => step.split.compute,
  "Waiting for other ranks": (step) => step.split.exposed_communication,
  Idle: (step) => step.split.idle,
};
let chosenFigure = "Step time, without waiting";

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];
const inOrder = (/** @type {string[]} */ texts) =>
  [...new Set(texts)].sort(new Intl.Collator("en", { numeric: true }).compare);

/**
 * Links that compare a rank with the median rank.
 * @param {string} label such as `rank=37`
 * @param {string} medianRank
 * @param {string[]} [stepLabels]
 */
export function comparisonLinks(label, medianRank, stepLabels = []) {
  const compared = { ...freshStart(), base: boot.profile.id, label: [label, ...stepLabels], base_label: medianRank };
  return el(
    "span",
    "row nowrap",
    viewLink("Operators", { ...compared, metric: "gpu_time", tab: "operators" }),
    viewLink("Host stacks", { ...compared, metric: "host_time" }),
  );
}

/** @param {Outlier} outlier */
const outlierItem = (outlier) =>
  el(
    "li",
    {},
    el("strong", "number", `+${time(outlier.excess)}`),
    el("p", {}, outlier.text),
    viewLink("Compare", { ...changesFor(outlier), base: boot.profile.id }, "button small"),
  );

/**
 * Gives each step a rectangle. The longer of the two axes runs across.
 * @param {Step[]} steps
 * @param {(step: Step) => string} rankOf
 */
function layOut(steps, rankOf) {
  const [ranks, numbers] = [inOrder(steps.map(rankOf)), inOrder(steps.map(({ step }) => step))];
  const areRanksAcross = ranks.length >= numbers.length;
  const placesIn = (/** @type {string[]} */ texts) => new Map(texts.map((text, place) => [text, place]));
  const [across, down] = (areRanksAcross ? [ranks, numbers] : [numbers, ranks]).map(placesIn);
  const [columns, bands] = [Math.min(across.size, BAND_COLUMNS), Math.ceil(across.size / BAND_COLUMNS)];
  const rowHeight = Math.max(1, Math.min(18, Math.floor(MAX_HEIGHT / bands / down.size)));
  const bandHeight = down.size * rowHeight + BAND_GAP;
  const cells = steps.map((step) => {
    const [x, y] = areRanksAcross ? [rankOf(step), step.step] : [step.step, rankOf(step)];
    const [place, row] = [across.get(x) ?? 0, down.get(y) ?? 0];
    return { step, column: place % columns, top: Math.floor(place / columns) * bandHeight + row * rowHeight };
  });
  const [ofRanks, ofSteps] = [`${ranks.length} ranks`, `${numbers.length} ${numbers.length > 1 ? "steps" : "step"}`];
  const axes = areRanksAcross ? `${ofRanks} across, ${ofSteps} down` : `${ofSteps} across, ${ofRanks} down`;
  return { cells, columns, rowHeight, height: bands * bandHeight - BAND_GAP, axes };
}

/**
 * @param {Step[]} steps
 * @param {"rank" | "source"} key the label that tells the ranks apart
 */
function heatMap(steps, key) {
  const { cells, columns, rowHeight, height, axes } = layOut(steps, (step) => step[key] ?? "");
  const cellWidth = Math.floor(2048 / columns);
  const canvas = el("canvas", { className: "heat-map", width: columns * cellWidth, height, role: "img" });
  canvas.style.cssText = `height: ${height}px; max-width: ${columns * 48}px`;
  const readout = el("span", "muted");
  const hint = () => `${axes}. Darker is further above the median, ${time(median(steps.map(FIGURES[chosenFigure])))}.`;
  const paint = () => {
    const values = steps.map(FIGURES[chosenFigure]);
    const [usual, context] = [median(values), /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"))];
    const leastFull = LEAST_FULL_SHARE * median(steps.map((step) => step.time));
    const full = values.reduce((most, value) => Math.max(most, value - usual), leastFull) || 1;
    context.clearRect(0, 0, canvas.width, height);
    cells.forEach(({ column, top }, index) => {
      const heat = Math.max(0, values[index] - usual) / full;
      context.fillStyle = `rgb(222 70 10 / ${0.1 + 0.9 * heat})`;
      context.fillRect(column * cellWidth, top, cellWidth - 2, rowHeight - (rowHeight > 4 ? 1 : 0));
    });
    readout.textContent = hint();
    canvas.ariaLabel = `${chosenFigure}: ${axes}`;
  };
  const stepAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) => {
    const at = Math.floor((offsetX / canvas.clientWidth) * columns);
    return cells.find(({ column, top }) => column === at && top <= offsetY && offsetY < top + rowHeight)?.step;
  };
  canvas.onmousemove = (event) => {
    const step = stepAt(event);
    fill(readout, step ? `${key} ${step[key]}, step ${step.step}: ${time(FIGURES[chosenFigure](step))}` : hint());
  };
  canvas.onmouseleave = () => fill(readout, hint());
  canvas.onclick = (event) => {
    const step = stepAt(event);
    if (step && boot.form !== "file") changeView({ label: [`${key}=${step[key]}`, `step=${step.step}`] });
  };
  const options = Object.keys(FIGURES).map((name) => el("option", { selected: name === chosenFigure }, name));
  const onchange = () => {
    chosenFigure = select.value;
    paint();
  };
  const select = el("select", { ariaLabel: "The heat map’s figure", name: "figure", onchange }, ...options);
  paint();
  return [el("div", "row", select, readout), canvas];
}

/** @param {Overview} overview */
export function ranksSection({ steps, outliers, median_rank: medianRank }) {
  if (!medianRank) return null;
  const key = medianRank.startsWith("rank=") ? "rank" : "source";
  const hasMap = new Set(steps.map((step) => step[key])).size >= LEAST_RANKS;
  const labels = view.getAll("label");
  const chosen = labels.filter((label) => label.startsWith(`${key}=`));
  const isOneRank = chosen.length === 1 && chosen[0] !== medianRank && !view.has("base") && boot.form !== "file";
  const others = labels.filter((label) => !chosen.includes(label));
  return section(
    "Ranks",
    outliers.length
      ? el("ul", "findings", ...outliers.map(outlierItem))
      : el("p", "muted", "No rank or step is much slower than the others."),
    ...(hasMap ? heatMap(steps, key) : []),
    isOneRank &&
      el(
        "div",
        "row",
        `Compare ${chosen[0].replace("=", " ")} with the median, ${medianRank.replace("=", " ")}, by`,
        comparisonLinks(chosen[0], medianRank, others),
        viewLink("Show all ranks", { label: null }, "button small"),
      ),
  );
}
