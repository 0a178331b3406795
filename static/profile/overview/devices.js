// A row for each device, and the figures of all devices together.

import { button, el, svg, term } from "../../common/dom.js";
import { changeLabel, formatAmount, formatPercent } from "../../common/format.js";
import { toggledValues, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import {
  freshStart,
  PARTS,
  busyShare,
  deviceNames,
  lowComputeShare,
  section,
  splitBar,
  sumOf,
  table,
  time,
  viewLink,
} from "./parts.js";
import { comparisonLinks } from "./ranks.js";

/** @import {Device, Overview, Run} from "../../common/types.js" */

/** With more devices than this, the rows are thin. */
export const MAX_ROOMY_ROWS = 8;
/** A longer table starts with this many rows. */
const FIRST_ROWS = 16;

/**
 * What the device does over time. All devices' strips have the same axis.
 * @param {Device} device
 * @param {Run} run
 */
function strip({ over_time: slices }, { from, to }) {
  const count = slices.compute.length;
  const sliceLength = (to - from) / count || 1;
  const picture = svg("svg", {
    viewBox: `0 0 ${count} 100`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });
  const heights = new Array(count).fill(0);
  for (const { key: layer } of PARTS) {
    slices[layer].forEach((nanoseconds, slice) => (heights[slice] += (nanoseconds / sliceLength) * 100));
    const outline = heights.map((height) => `V${(100 - height).toFixed(1)}h1`).join("");
    // Each layer reaches down to the bottom, so it goes behind the earlier ones.
    picture.prepend(svg("path", { class: layer, d: `M0 100${outline}V100z` }));
  }
  return picture;
}

/**
 * The device's name, which narrows every view to it and back.
 * @param {Device} device
 * @param {string} name
 * @param {Device[]} all
 */
function nameCell(device, name, all) {
  const tellsApart = (/** @type {"rank" | "source" | "device"} */ key) =>
    device[key] && (view.has("label", `${key}=${device[key]}`) || all.some((other) => other[key] !== device[key]));
  const key = /** @type {const} */ (["rank", "source", "device"]).find(tellsApart);
  if (!key) return el("span", {}, name);
  const label = `${key}=${device[key]}`;
  const link = viewLink(name, { label: toggledValues("label", label, !view.has("label", label)) });
  link.title = view.has("label", label) ? "Show all devices" : "Narrow every view to this one";
  return link;
}

/**
 * The straggler and the outliers come first in a long table.
 * @param {Overview} overview
 * @param {number} [count] how many rows to show
 */
function deviceRows(overview, count = FIRST_ROWS) {
  const { devices, base, straggler_device: straggler, outliers, median_rank: medianRank } = overview;
  const key = /** @type {"rank" | "source" | "device" | "host"} */ (medianRank?.split("=")[0] ?? "rank");
  const labelOf = (/** @type {Device} */ device) => `${key}=${device[key]}`;
  const outlierPlace = (/** @type {Device} */ device) => outliers.findIndex(({ label }) => label === labelOf(device));
  const urgency = (/** @type {number} */ index) => {
    const place = outlierPlace(devices[index]);
    return index === straggler ? -1 : place < 0 ? outliers.length : place;
  };
  const order = [...devices.keys()].sort((a, b) => (devices.length > MAX_ROOMY_ROWS ? urgency(a) - urgency(b) : 0));
  const canCompare = medianRank !== null && devices.length > 1 && !base && boot.form !== "file";
  const names = deviceNames(devices);
  const longest = Math.max(1, ...[...devices, ...(base?.devices ?? [])].map(({ span }) => span));
  const hasWaits = devices.some((device) => device.collective_wait > 0);
  const hasMemory = devices.length > 1 && devices.some((device) => device.peak_memory !== null);
  const rows = order.slice(0, count).map((index) => {
    const device = devices[index];
    const before = base?.devices.length === devices.length && base.devices[index];
    const tag = index === straggler ? "straggler" : outlierPlace(device) >= 0 && "outlier";
    return [
      el("span", "row nowrap", nameCell(device, names[index], devices), tag && el("span", "tag", tag)),
      el("span", "bars", splitBar(device, longest), before && el("span", "before", splitBar(before, longest))),
      strip(device, overview),
      before ? `${busyShare([before])} → ${busyShare([device])}` : busyShare([device]),
      time(device.span),
      time(device.collective_wait),
      time(device.straggler_wait),
      device.peak_memory === null ? "–" : formatAmount(device.peak_memory, "bytes"),
      canCompare && (labelOf(device) === medianRank ? "The median" : comparisonLinks(labelOf(device), medianRank)),
    ];
  });
  const barTitle = base?.devices.length === devices.length ? "Time by cause, with the base below" : "Time by cause";
  const titles = [
    "Device",
    barTitle,
    "Over time",
    "#Busy",
    "#Span",
    hasWaits && "#Waits for other ranks",
    devices.some((device) => device.straggler_wait > 0) && "#For the straggler, exposed",
    hasMemory && "#Peak memory",
    canCompare && "Against the median rank",
  ];
  const rowsTable = table(titles, rows);
  rowsTable.classList.add("devices", devices.length > MAX_ROOMY_ROWS ? "thin" : "roomy");
  const showAll = () => rowsTable.replaceWith(deviceRows(overview, devices.length));
  if (devices.length > count) rowsTable.append(button(`Show all ${devices.length}`, showAll, "quiet small"));
  return rowsTable;
}

/**
 * The legend, which also gives each part's sum.
 * @param {Overview} overview
 */
function partsTable({ devices, base }) {
  const span = sumOf(devices, "span");
  const parts = PARTS.filter(({ key }) => sumOf(devices, key) + sumOf(base?.devices ?? [], key) > 0);
  const rows = parts.map(({ key, name, about }) => [
    el("span", { title: about }, el("span", `swatch ${key}`), name),
    time(sumOf(devices, key)),
    formatPercent(sumOf(devices, key), span),
    base && changeLabel(sumOf(base.devices, key), sumOf(devices, key), "nanoseconds"),
  ]);
  const title = devices.length > 1 ? `All ${devices.length} devices` : "Cause";
  return table([title, "#Time", "#Share", Boolean(base?.devices.length) && "#Change"], rows);
}

/** @param {Device[]} devices */
function launchDelayTerm(devices) {
  const delays = devices.flatMap((device) => device.launch_delay ?? []);
  if (!delays.length) return [];
  const highest = (/** @type {"p50" | "p95" | "max"} */ key) => time(Math.max(...delays.map((delay) => delay[key])));
  const figures = `median ${highest("p50")}, 95th percentile ${highest("p95")}, longest ${highest("max")}`;
  const about = "From a launch to the start of its work. A long delay means that the host is ahead.";
  return term("Launch delay", figures, delays.length > 1 && ", on the worst device", el("p", "muted", about));
}

/** @param {Overview} overview */
function facts({ devices, base, step_time: stepTime }) {
  const communication = sumOf(devices, "communication");
  const hidden = communication - sumOf(devices, "exposed_communication");
  const [idle, peaks] = [sumOf(devices, "idle"), devices.flatMap((device) => device.peak_memory ?? [])];
  const change = (/** @type {number | null | undefined} */ before, /** @type {number} */ after) =>
    typeof before === "number" ? [" ", changeLabel(before, after, "nanoseconds")] : [];
  const graphOf = (/** @type {string} */ text, /** @type {string} */ metric) =>
    boot.form !== "file" && boot.profile.metrics.some(({ name }) => name === metric)
      ? [" · ", viewLink(text, { ...freshStart(), metric })]
      : [];
  // The metric is of the whole recording's peak, which a step or a range may not hold.
  const isWholeTime =
    !view.has("from") && !view.has("to") && !view.getAll("label").some((label) => /^(step|phase)=/.test(label));
  const baseIdle = base?.devices.length ? sumOf(base.devices, "idle") : null;
  return el(
    "dl",
    "terms",
    ...term(
      "Idle",
      time(idle),
      ...change(baseIdle, idle),
      ...(idle ? graphOf("What the host did meanwhile", "gpu_idle") : []),
    ),
    ...(stepTime === null
      ? []
      : term(
          "Median step",
          time(stepTime),
          devices.length > 1 && " over all ranks",
          ...change(base?.step_time, stepTime),
        )),
    ...(communication
      ? term("Communication", `${time(communication)}, of which compute hides ${formatPercent(hidden, communication)}`)
      : []),
    ...(peaks.length
      ? term(
          "Peak memory",
          formatAmount(Math.max(...peaks), "bytes"),
          ...(isWholeTime ? graphOf("What was allocated then", "peak_memory") : []),
        )
      : []),
    ...launchDelayTerm(devices),
  );
}

/** @param {Device[]} devices */
function headline(devices) {
  const [subject, verb] = devices.length > 1 ? ["The GPUs are", "compute"] : ["The GPU is", "computes"];
  const compute = lowComputeShare(devices);
  return `${subject} busy ${busyShare(devices)} of the time${compute ? `, and ${verb} for ${compute}` : ""}`;
}

/** @param {Overview} overview */
export const devicesSection = (overview) =>
  section(
    headline(overview.devices),
    deviceRows(overview),
    el("div", "side-by-side", partsTable(overview), facts(overview)),
  );
