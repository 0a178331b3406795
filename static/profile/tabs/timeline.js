// The Timeline tab: loads the blocks of the time range, keeps the selection, and handles the pointer and the keys.

import { el, term } from "../../common/dom.js";
import { actionsFor } from "../actions.js";
import { Chart } from "../draw/chart.js";
import { keylessFrame, withAllTracks } from "../draw/tracks.js";
import { valueAt } from "../draw/counter.js";
import { formatAmount, formatTime } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { openMenu } from "../controls/menu.js";
import { copyName } from "../name.js";
import { pan, timeRange, setImpliedRange, setRange, zoom } from "../state/range.js";
import { showSummary } from "../state/summary.js";
import { hideTooltip, showTooltip } from "../controls/tooltip.js";
import { FRAME_STAGES, WHOLE_TIME, amendView, changeView, apiPath, tabKey, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { clearArguments, markerDetails, showArguments } from "./arguments.js";
import { clearConnections, listConnections } from "../details/connections.js";
import { EmptyState } from "./empty.js";
import { FirstRanks } from "../overview/first_ranks.js";

/**
 * @import {Connection, Connections, Timeline, Track} from "../../common/types.js"
 * @import {Block} from "../draw/chart.js"
 * @import {Tab} from "./index.js"
 */

const TOO_SHORT = keylessFrame("Too short to see; zoom in");
const HINT = "Drag to pan. Pinch, or scroll with Ctrl or ⌘, to zoom. Double-click a call to fit it.";

/**
 * Zooms to a span of time, with a margin on each side.
 * @param {number} start
 * @param {number} end
 */
const fitRange = (start, end) => setRange(start - (end - start) * 0.1, end + (end - start) * 0.1);

/**
 * The `block` parameter that selects a block: `TRACK:START:END:DEPTH`.
 * @param {Block} block
 */
const blockParamOf = ({ track, start, end, depth }) => [track.id, start, end, depth].join(":");

/**
 * The block that the `block` parameter names. A filter can change a block's depth, so the block is found by its track,
 * times and frame. The depth decides only among several such blocks, or if no block has the selected frame.
 * @param {Timeline} timeline
 * @returns {Block | null}
 */
function selectedBlock({ tracks, frames, frame: selectedKey = "" }) {
  const [id, start, end, depth] = view.get("block")?.split(":").map(Number) ?? [];
  const track = tracks.find((track) => track.id === id);
  if (!track) return null;
  const blocks = track.frame
    .flatMap((frame, at) => (frame >= 0 && track.start[at] === start && track.end[at] === end ? [at] : []))
    .map((at) => ({ track, start, end, depth: track.depth[at], frame: track.frame[at] }));
  const ofFrame = blocks.filter((block) => frames[block.frame].key === selectedKey);
  const candidates = ofFrame.length || !selectedKey ? ofFrame : blocks;
  return candidates.find((block) => block.depth === depth) ?? ofFrame[0] ?? null;
}

/**
 * The block that an arrow key leads to from the selected block. Up and down skip empty rows, and cross tracks.
 * @param {Chart} chart
 * @param {string} key
 */
function neighbour(chart, key) {
  const rows = chart.lanes.flatMap(({ track, rowCount, firstDepth }) =>
    Array.from({ length: rowCount }, (_, row) => ({ track, depth: firstDepth + row })),
  );
  const { start, track, depth } = chart.selected ?? { start: timeRange().from, track: null, depth: 0 };
  const at = rows.findIndex((row) => row.track.id === track?.id && row.depth === depth);
  const blocks = (/** @type {{track: Track, depth: number}} */ row) => chart.blocksInRow(row.track, row.depth);
  if (at >= 0 && key === "ArrowLeft") return blocks(rows[at]).findLast((block) => block.start < start);
  if (at >= 0 && key === "ArrowRight") return blocks(rows[at]).find((block) => block.start > start);
  for (const row of key === "ArrowUp" && at >= 0 ? rows.slice(0, at).reverse() : rows.slice(at + 1)) {
    const block = blocks(row).find((block) => block.end > start) ?? blocks(row).at(-1);
    if (block) return block;
  }
  return null;
}

/** @implements {Tab} */
class TimelineTab {
  #chart = new Chart();
  #surface = this.#chart.surface;
  #empty = new EmptyState();
  #firstRanks = new FirstRanks(() => tabKey() === "timeline" && this.update());
  #loader = new Loader((/** @type {Timeline} */ reply) => this.#showTimeline(reply));
  #connectionsLoader = new Loader((/** @type {Connections} */ reply) => this.#showConnections(reply));
  /** @type {string | null} the `block` parameter at the latest update */
  #lastBlockParam = null;
  /** The parameters that decide the tracks and their rows, which are all but the time range. Empty while closed. */
  #shape = "";
  /** Whether `#shape` has changed since the latest reply. */
  #isReshaped = false;
  #isRefining = false;
  /** @type {Connection | null} a launch to bring into sight when the blocks of the new range arrive */
  #connectionToReveal = null;

  constructor() {
    const caption = el("div", "caption", this.#firstRanks.element, el("span", {}, HINT));
    this.element = el("div", "tab", caption, this.#surface.element, markerDetails, this.#empty.element);
    this.#listenToPointer();
    this.#surface.canvas.onwheel = (event) => this.#onWheel(event);
    this.#surface.element.onkeydown = (event) => this.#onKey(event);
  }

  path() {
    const width = Math.max(200, Math.min(10_000, this.#surface.width));
    return apiPath("timeline", [...FRAME_STAGES, "search", "frame"], { width, label: this.#labels() });
  }

  #labels() {
    return [...view.getAll("label"), ...this.#firstRanks.labels];
  }

  update() {
    if (!this.#firstRanks.isKnown) return;
    this.#firstRanks.draw();
    const shape = apiPath("timeline", [...FRAME_STAGES, "search"], { ...WHOLE_TIME, label: this.#labels() });
    if (view.get("block") !== this.#lastBlockParam) this.#outline(null);
    this.#lastBlockParam = view.get("block");
    this.#chart.setColoring(view.get("color"));
    this.#surface.redraw();
    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#isReshaped = true;
      this.#loader.load(this.path());
      return;
    }
    // While the range moves, the chart stretches the blocks that it has, and finer blocks are fetched now and then.
    if (!this.#isRefining) this.#refine();
    const { selected, timeline } = this.#chart;
    if (!selected && this.#lastBlockParam && timeline) this.#outline(selectedBlock(timeline));
  }

  leave() {
    this.#shape = "";
    setImpliedRange(null);
    this.#loader.reset();
    this.#outline(null);
  }

  focus() {
    this.#surface.element.focus();
  }

  /** Fetches one range at a time until the range stops moving, so that a gesture never piles up work at the server. */
  async #refine() {
    this.#isRefining = true;
    let requested = "";
    while (this.#shape && requested !== this.path()) {
      requested = this.path();
      await this.#loader.load(this.path());
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    this.#isRefining = false;
  }

  /** @param {Timeline} reply */
  #showTimeline(reply) {
    const timeline = withAllTracks(reply);
    const selectedTrack = view.get("block")?.split(":")[0];
    if (selectedTrack && this.#firstRanks.labels.length && !timeline.tracks.some(({ id }) => `${id}` === selectedTrack))
      return this.#firstRanks.showAll();
    const { from, to } = reply;
    const hasRange = view.has("from") || view.has("to");
    if (!hasRange || this.#isReshaped) setImpliedRange(!hasRange && from < to ? { from, to } : null);
    showSummary(timeline);
    this.#chart.show(timeline, this.#isReshaped);
    const block = selectedBlock(timeline);
    // If only the range has changed, a selected block that is now outside the range stays selected.
    if (block || this.#isReshaped) this.#outline(block);
    if (block && this.#isReshaped) {
      this.#chart.unfold(block.track.id, block.depth);
      this.#surface.reveal(this.#bandAround(block));
      this.#surface.keepInSight(this.#bandAround(block));
    }
    this.#isReshaped = false;
    this.#empty.setMessage(!timeline.tracks.length && "No samples with times match this view.");
    if (this.#connectionToReveal) this.#chart.revealBoth(this.#connectionToReveal);
    this.#connectionToReveal = null;
    // Longer names can split the selected frame into several functions. The block's function is then selected.
    if (block && this.#frameOf(block).key !== (timeline.frame ?? ""))
      amendView({ frame: this.#frameOf(block).key, block: blockParamOf(block) });
  }

  /** @param {Connections} reply */
  #showConnections(reply) {
    this.#chart.connections = reply.launches;
    listConnections(reply, Boolean(this.#chart.selected?.track.is_device), (connection) => this.#showBoth(connection));
    this.#surface.redraw();
  }

  /**
   * Zooms and scrolls to show a launch together with its work on the device.
   * @param {Connection} connection
   */
  #showBoth(connection) {
    const before = this.path();
    fitRange(Math.min(connection.launched, connection.start), connection.end);
    this.#chart.revealBoth(connection);
    if (this.path() !== before) this.#connectionToReveal = connection;
  }

  /** @param {Block} block */
  #frameOf(block) {
    return this.#chart.timeline?.frames[block.frame] ?? TOO_SHORT;
  }

  /** @param {Block} block */
  #bandAround({ track, depth }) {
    const top = this.#chart.topOf(track.id, depth);
    return { top: top - 44, bottom: top + 34 };
  }

  /** @param {Block} block */
  #screenPointOf({ track, depth, start }) {
    return this.#surface.toScreen(Math.max(0, this.#chart.xOf(start)), this.#chart.topOf(track.id, depth) + 8);
  }

  /** @param {MouseEvent} event */
  #blockAt({ offsetX, offsetY }) {
    return this.#chart.blockAt(offsetX, offsetY + this.#surface.scrollTop);
  }

  /**
   * Outlines a block, and loads its arguments and launches. The view does not change.
   * @param {Block | null} block
   */
  #outline(block) {
    const chart = this.#chart;
    const isSame = block && chart.selected && blockParamOf(block) === blockParamOf(chart.selected);
    chart.selected = block;
    if (!isSame) {
      chart.connections = [];
      chart.pinnedTrackId = block?.track.is_device ? block.track.id : -1;
      this.#connectionsLoader.reset();
      clearConnections();
      clearArguments();
    }
    if (block && block.frame >= 0) showArguments(block, this.#frameOf(block));
    if (block && this.#frameOf(block).key && block.start >= 0 && boot.has_kernels)
      this.#connectionsLoader.load(
        apiPath("launches", FRAME_STAGES, { ...WHOLE_TIME, track: block.track.id, start: block.start, end: block.end }),
      );
    this.#surface.redraw();
  }

  /**
   * Outlines a block, and puts it into the view.
   * @param {Block | null} block
   */
  #select(block) {
    const isCall = block && block.frame >= 0;
    changeView(isCall ? { frame: this.#frameOf(block).key, block: blockParamOf(block) } : { frame: null }, "block");
    this.#outline(block);
    if (isCall) this.#surface.keepInSight(this.#bandAround(block));
  }

  /**
   * @param {Block | null} block
   * @param {{x: number, y: number}} at
   */
  #hover(block, at) {
    if (!block || document.querySelector(":popover-open")) return hideTooltip();
    const length = block.end - block.start;
    const terms = [
      ...term("Duration", formatAmount(length, "nanoseconds")),
      ...term("Start", formatTime(block.start, Math.max(1, length / 10))),
      ...(block.frame < 0 ? term("Mostly", this.#chart.timeline?.frames[block.mostly ?? -1]?.name) : []),
    ];
    showTooltip(this.#frameOf(block), terms, at);
  }

  /**
   * @param {MouseEvent} event
   * @returns {boolean} whether the pointer is over a counter that has a value at that time
   */
  #hoverCounter(event) {
    const counter = this.#chart.counterAt(event.offsetY + this.#surface.scrollTop);
    const { from, to } = timeRange();
    const value = counter && valueAt(counter, from + ((to - from) * event.offsetX) / this.#surface.width);
    if (value) showTooltip(keylessFrame(counter.name), term("Value", value), event);
    return Boolean(value);
  }

  /** A drag pans. A click folds a track or selects a block, and a double click zooms to the block. */
  #listenToPointer() {
    const chart = this.#chart;
    const surface = this.#surface;
    /** @type {{x: number, isDrag: boolean} | null} set while the main button is down */
    let press = null;
    surface.canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      press = { x: event.x, isDrag: false };
      surface.canvas.setPointerCapture(event.pointerId);
    };
    surface.canvas.onpointermove = (event) => {
      if (!press) return this.#hoverCounter(event) || this.#hover(this.#blockAt(event), event);
      if (!press.isDrag && Math.abs(event.x - press.x) < 4) return;
      hideTooltip();
      pan((press.x - event.x) / surface.width);
      press = { x: event.x, isDrag: true };
    };
    surface.canvas.onpointerup = (event) => {
      if (!press || press.isDrag) return;
      if (!chart.foldAt(event.offsetY + surface.scrollTop)) this.#select(this.#blockAt(event));
    };
    surface.canvas.onlostpointercapture = () => (press = null);
    surface.canvas.onpointerleave = surface.element.onblur = hideTooltip;
    surface.canvas.addEventListener(
      "dblclick",
      () => chart.selected && fitRange(chart.selected.start, chart.selected.end),
    );
    surface.canvas.oncontextmenu = (event) => {
      const block = this.#blockAt(event);
      if (!block || !this.#frameOf(block).key) return;
      event.preventDefault();
      openMenu(actionsFor(this.#frameOf(block)), event);
    };
  }

  /** @param {WheelEvent} event zooms with Ctrl or ⌘, which is also how a pinch arrives, and pans if it is sideways */
  #onWheel(event) {
    const { width } = this.#surface;
    if (event.ctrlKey || event.metaKey)
      zoom(Math.exp(Math.max(-40, Math.min(40, event.deltaY)) / 100), event.offsetX / width);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / width);
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const isArrow = event.key.startsWith("Arrow");
    const block = isArrow ? (neighbour(this.#chart, event.key) ?? this.#chart.selected) : this.#chart.selected;
    if (!block) return;
    const frame = this.#frameOf(block);
    if (event.key === "Enter") fitRange(block.start, block.end);
    else if (event.key === "." && frame.key) openMenu(actionsFor(frame), this.#screenPointOf(block));
    else if (event.key === "y" && frame.key) copyName(frame);
    else if (isArrow) {
      this.#select(block);
      this.#surface.reveal(this.#bandAround(block));
      this.#hover(block, this.#screenPointOf(block));
      this.#surface.announce(`${frame.name}, ${formatAmount(block.end - block.start, "nanoseconds")}`);
    } else return;
    event.preventDefault();
  }
}

/** @returns {Tab} */
const timelineTab = () => new TimelineTab();

/** @type {import("./index.js").TabEntry} */
export const TIMELINE_TAB = {
  key: "timeline",
  name: "Timeline",
  isOffered: boot.duration > 0,
  ignores: ["paths", "groups"],
  controls: boot.has_devices ? ["color"] : [],
  showsKernels: true,
  create: timelineTab,
};
