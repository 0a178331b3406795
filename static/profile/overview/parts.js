// The parts into which a device's time divides, and what the overview's sections build from them.

import { el } from "../../common/dom.js";
import { formatAmount, formatPercent } from "../../common/format.js";
import { boot } from "../state/boot.js";
import { addressWith, changeView, view } from "../state/view.js";

/**
 * @import {Child} from "../../common/dom.js"
 * @import {Device, Split} from "../../common/types.js"
 * @import {Changes} from "../state/view.js"
 */

/**
 * @typedef {object} Part
 * @property {keyof Device["over_time"]} key also the class that gives the part its colour
 * @property {string} name
 * @property {string} about
 */

/** @type {Part[]} These add up to the span. */
export const PARTS = [
  { key: "compute", name: "Compute", about: "A compute kernel runs." },
  { key: "exposed_communication", name: "Exposed communication", about: "Communication runs, and no compute does." },
  { key: "exposed_copy", name: "Exposed copies", about: "Only copies and memsets run." },
  { key: "idle_host", name: "Idle: host is late", about: "The host has not yet launched the next work." },
  { key: "idle_queued", name: "Idle: work is queued", about: "The next work is launched, and has not started." },
  {
    key: "idle_unknown",
    name: "Idle: cause unknown",
    about: "The file lacks a launch, or work that the host waits for.",
  },
];

/** @param {number} nanoseconds */
export const time = (nanoseconds) => formatAmount(nanoseconds, "nanoseconds");

/**
 * @param {Split[]} splits
 * @param {keyof Split} key
 */
export const sumOf = (splits, key) => splits.reduce((sum, split) => sum + split[key], 0);

/** @param {Split[]} splits */
export const busyShare = (splits) =>
  formatPercent(sumOf(splits, "span") - sumOf(splits, "idle"), sumOf(splits, "span"));

/**
 * The share of compute, if the busy share alone would hide that much of it is communication or copies.
 * @param {Split[]} splits
 */
export function lowComputeShare(splits) {
  const [span, compute] = [sumOf(splits, "span"), sumOf(splits, "compute")];
  return span - sumOf(splits, "idle") - compute >= span / 20 ? formatPercent(compute, span) : null;
}

/**
 * A name for each device, with no more labels than tell it from the others.
 * @param {Device[]} devices
 */
export function deviceNames(devices) {
  const hasOneEach = new Set(devices.map(({ rank }) => rank)).size === devices.length;
  const isMergeOfRuns = !hasOneEach && new Set(devices.map(({ source }) => source)).size > 1;
  return devices.map(({ source, rank, host, device }) => {
    const gpu = `GPU ${device ?? ""}`.trim();
    if (rank !== null && hasOneEach && devices.length > 1) return `Rank ${rank}`;
    return [isMergeOfRuns && source, rank !== null && `Rank ${rank}`, host && `Host ${host}`, gpu]
      .filter(Boolean)
      .join(" · ");
  });
}

/**
 * A stacked bar, whose parts have the lengths of a split's.
 * @param {Split} split
 * @param {number} whole the time that would fill the bar's box
 */
export function splitBar(split, whole) {
  const present = PARTS.filter(({ key }) => split[key] > 0);
  const describe = (/** @type {Part} */ { key, name }) =>
    `${name}: ${time(split[key])} (${formatPercent(split[key], split.span)})`;
  const segments = present.map((part) => {
    const segment = el("span", { className: part.key, title: describe(part) });
    segment.style.flexBasis = `${(split[part.key] / whole) * 100}%`;
    return segment;
  });
  return el("span", { className: "split-bar", role: "img", ariaLabel: present.map(describe).join(", ") }, ...segments);
}

/**
 * A link that changes the view without a reload. In an HTML file it is only text.
 * @param {string} text
 * @param {Changes} changes
 * @param {string} [className]
 */
export function viewLink(text, changes, className = "") {
  if (boot.form === "file") return el("span", className.includes("button") ? { hidden: true } : className, text);
  const onclick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    changeView(changes);
  };
  return el("a", { href: addressWith(changes), className, onclick }, text);
}

/**
 * Removes what an earlier visit to another tab may have left in the view. The overview ignores stack filters, so a link
 * that kept them would show less than the figure beside it.
 * @returns {Changes}
 */
export const freshStart = () => ({
  tab: null,
  focus: null,
  frame: null,
  search: null,
  sort: null,
  invert: null,
  filter: view.getAll("filter").filter((filter) => !filter.startsWith("stack:")),
});

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const section = (title, ...children) => el("section", { ariaLabel: title }, el("h2", {}, title), ...children);

/**
 * @param {(string | false)[]} titles a title that starts with `#` is of a column of numbers; false leaves a column out
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const shown = titles.flatMap((title, column) => (title === false ? [] : [{ title, column }]));
  const className = (/** @type {string} */ title) => (title.startsWith("#") ? "number" : "");
  const head = shown.map(({ title }) => el("th", className(title), title.replace(/^#/, "")));
  const body = rows.map((cells) =>
    el("tr", {}, ...shown.map(({ title, column }) => el("td", className(title), cells[column]))),
  );
  const whole = el("table", {}, el("thead", {}, el("tr", {}, ...head)), el("tbody", {}, ...body));
  return el("div", { className: "scrolls", tabIndex: 0 }, whole);
}
