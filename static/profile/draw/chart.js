// Lays out and paints the timeline: a track for each thread or stream, with time from left to right.

import { formatTime } from "../../common/format.js";
import { timeRange, ticks } from "../state/range.js";
import { categoryColor, categoryName } from "./categories.js";
import { frameColor, palette, showFrameLegend, showLegend } from "./colors.js";
import { paintCounter } from "./counter.js";
import { fitName } from "./fit_name.js";
import { Surface } from "./surface.js";
import { outerRowCount, startsFolded } from "./tracks.js";

/** @import {Connection, Frame, Timeline, Track} from "../../common/types.js" */

/**
 * One rectangle of the timeline: a call, a piece of device work or a marker.
 * @typedef {object} Block
 * @property {Track} track
 * @property {number} depth
 * @property {number} start
 * @property {number} end
 * @property {number} frame an index in the timeline's `frames`, or -1 for a stretch of calls that are too short to see
 * @property {number} [mostly] for such a stretch, the frame that fills most of it
 */

/**
 * A track with its place on the canvas.
 * @typedef {object} Lane
 * @property {Track} track
 * @property {number} top of its first row, which is below its header
 * @property {number} rowCount 0 while the track is folded
 * @property {number} firstDepth that of its first row. The calls above it are folded.
 */

const ROW_HEIGHT = 17;
const HEADER_HEIGHT = 22;
const AXIS_HEIGHT = 18;
const COUNTER_ROWS = 2;

export class Chart {
  /** @type {Timeline | null} */
  timeline = null;
  /** @type {Lane[]} */
  lanes = [];
  /** @type {Block | null} */
  selected = null;
  /** @type {Connection[]} */
  connections = [];
  /**
   * The device track that stays right below the axis while the rest scrolls, or -1. A kernel and its launch far below
   * are then both in sight.
   */
  pinnedTrackId = -1;
  /** @type {Map<number, boolean>} by track, once the user has chosen */
  #isFolded = new Map();
  /** @type {Map<number, number>} how many rows are folded at the top of each track. A zoom does not change that. */
  #firstDepths = new Map();
  /** @type {Map<number, number>} the most rows that each track has needed so far, so that a zoom moves no track */
  #rowCounts = new Map();
  /** @type {string[]} */
  #colors = [];
  /** @type {string | null} the `color` parameter */
  #coloring = null;

  constructor() {
    this.surface = new Surface("Timeline. The arrow keys move between calls; plus and minus zoom.", (context) =>
      this.#paint(context),
    );
    addEventListener("themechange", () => this.surface.width && this.timeline && this.show(this.timeline, false));
  }

  /**
   * @param {Timeline} timeline
   * @param {boolean} isReshaped whether more than the time range has changed
   */
  show(timeline, isReshaped) {
    if (isReshaped) for (const known of [this.#rowCounts, this.#firstDepths]) known.clear();
    this.timeline = timeline;
    this.#chooseColors(timeline);
    let top = AXIS_HEIGHT;
    this.lanes = timeline.tracks.map((track) => {
      const leastRows = this.#rowCounts.get(track.id) ?? (track.counter ? COUNTER_ROWS : 1);
      const rowCount = track.depth.reduce((most, depth) => Math.max(most, depth + 1), leastRows);
      this.#rowCounts.set(track.id, rowCount);
      const firstDepth = this.#firstDepths.get(track.id) ?? (track.feeds_device ? outerRowCount(track) : 0);
      this.#firstDepths.set(track.id, firstDepth);
      const isFolded = this.#isFolded.get(track.id) ?? startsFolded(track, timeline.tracks);
      const lane = { track, top: top + HEADER_HEIGHT, rowCount: isFolded ? 0 : rowCount - firstDepth, firstDepth };
      top = lane.top + lane.rowCount * ROW_HEIGHT + 2;
      return lane;
    });
    this.surface.setContentHeight(top);
    this.surface.redraw();
  }

  /** @param {string | null} coloring */
  setColoring(coloring) {
    const hasChanged = coloring !== this.#coloring;
    this.#coloring = coloring;
    if (hasChanged && this.timeline) this.#chooseColors(this.timeline);
  }

  /** @param {Timeline} timeline */
  #chooseColors({ frames, categories: given }) {
    const categories = (this.#coloring !== "kind" && given) || [];
    this.#colors = frames.map((frame, at) => (categories[at] ? categoryColor(categories[at]) : frameColor(frame)));
    const present = [...new Set(categories.flatMap((category) => category ?? []))];
    if (!present.length) return showFrameLegend(frames.filter(({ key }) => key));
    showLegend(() => present.map((category) => ({ color: categoryColor(category), text: categoryName(category) })));
  }

  /**
   * Unfolds the track whose header is at the height `y`, or its outer calls. If all of it shows, this folds it.
   * @param {number} y
   * @returns {boolean} false if no header is there
   */
  foldAt(y) {
    const lane = this.#laneAt(y);
    if (!lane || y >= lane.top || !this.timeline) return false;
    const { id } = lane.track;
    if (lane.rowCount && lane.firstDepth) this.#firstDepths.set(id, 0);
    else this.#isFolded.set(id, lane.rowCount > 0);
    this.show(this.timeline, false);
    return true;
  }

  /**
   * Unfolds whatever hides a row.
   * @param {number} id a track's
   * @param {number} [depth]
   */
  unfold(id, depth = Infinity) {
    const lane = this.lanes.find(({ track }) => track.id === id);
    if (!lane || !this.timeline || (lane.rowCount && depth >= lane.firstDepth)) return;
    this.#isFolded.set(id, false);
    if (depth < lane.firstDepth) this.#firstDepths.set(id, 0);
    this.show(this.timeline, false);
  }

  /**
   * The lane whose header or rows are at the height `y`.
   * @param {number} y
   */
  #laneAt(y) {
    return this.#lanesAsDrawn().findLast(
      ({ top, rowCount }) => top - HEADER_HEIGHT <= y && y < top + rowCount * ROW_HEIGHT,
    );
  }

  /** @param {number} y */
  counterAt(y) {
    return this.#laneAt(y)?.track.counter;
  }

  /** @param {number} time */
  xOf(time) {
    const { from, to } = timeRange();
    return ((time - from) / (to - from)) * this.surface.width;
  }

  /**
   * @param {number} id a track's
   * @param {number} depth
   */
  topOf(id, depth) {
    const lane = this.lanes.find(({ track }) => track.id === id);
    return lane
      ? this.#asDrawn(lane).top + Math.min(Math.max(0, depth - lane.firstDepth), lane.rowCount - 1) * ROW_HEIGHT
      : NaN;
  }

  /**
   * A lane at the place where it is painted. Only the pinned lane moves, since it follows the scrolling.
   * @param {Lane} lane
   */
  #asDrawn(lane) {
    return lane.track.id === this.pinnedTrackId
      ? { ...lane, top: Math.max(lane.top, this.surface.scrollTop + AXIS_HEIGHT + HEADER_HEIGHT) }
      : lane;
  }

  /** All lanes in the order of painting. The pinned lane is last, so that it covers the others. */
  #lanesAsDrawn() {
    const isPinned = (/** @type {Lane} */ { track }) => Number(track.id === this.pinnedTrackId);
    return this.lanes.toSorted((a, b) => isPinned(a) - isPinned(b)).map((lane) => this.#asDrawn(lane));
  }

  /**
   * The top of the innermost host call that was running at the time of a launch.
   * @param {Connection} connection
   */
  launchTop({ host_track: id, launched }) {
    const host = this.lanes.find(({ track }) => track.id === id)?.track;
    const isRunning = (/** @type {number} */ index) =>
      host && host.start[index] <= launched && launched < host.end[index];
    return this.topOf(
      id,
      host?.depth.reduce((most, depth, index) => (isRunning(index) ? Math.max(most, depth) : most), 0) ?? 0,
    );
  }

  /**
   * Brings a launch and its device work into sight, and unfolds their tracks if necessary.
   * @param {Connection} connection
   */
  revealBoth(connection) {
    this.pinnedTrackId = connection.device_track;
    for (const id of [connection.host_track, connection.device_track]) this.unfold(id);
    const top = this.launchTop(connection);
    if (top)
      this.surface.reveal({ top: top - AXIS_HEIGHT - HEADER_HEIGHT - 3 * ROW_HEIGHT, bottom: top + 2 * ROW_HEIGHT });
    this.surface.redraw();
  }

  /**
   * @param {Track} track
   * @param {number} depth
   * @returns {Block[]} in time order
   */
  blocksInRow(track, depth) {
    const indexes = track.depth.flatMap((at, index) => (at === depth ? [index] : []));
    return indexes
      .map((index) => ({
        track,
        depth,
        start: track.start[index],
        end: track.end[index],
        frame: track.frame[index],
        mostly: track.mostly[index],
      }))
      .sort((a, b) => a.start - b.start);
  }

  /**
   * The block at a point, or else a block within two pixels of the point.
   * @param {number} x
   * @param {number} y
   */
  blockAt(x, y) {
    const lane = this.#laneAt(y);
    const { from, to } = timeRange();
    const pixel = (to - from) / this.surface.width;
    const blocks =
      lane && y >= lane.top
        ? this.blocksInRow(lane.track, lane.firstDepth + Math.floor((y - lane.top) / ROW_HEIGHT))
        : [];
    const near = (/** @type {number} */ slack) =>
      blocks.find(({ start, end }) => start - slack <= from + x * pixel && from + x * pixel <= end + slack);
    return near(0) ?? near(2 * pixel) ?? null;
  }

  /** @param {CanvasRenderingContext2D} context */
  #paint(context) {
    if (!this.timeline) return;
    const { frames, search } = this.timeline;
    const { height, scrollTop } = this.surface;
    const matches = search && new Set(search.frames);
    for (const lane of this.#lanesAsDrawn()) {
      if (lane.top - HEADER_HEIGHT > scrollTop + height || lane.top + lane.rowCount * ROW_HEIGHT < scrollTop) continue;
      this.#paintHeader(context, lane);
      if (lane.rowCount) this.#paintRows(context, lane, frames, matches);
    }
    this.#paintSelection(context);
    this.#paintAxis(context);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Lane} lane
   */
  #paintHeader(context, { track, top, rowCount, firstDepth }) {
    const { width } = this.surface;
    const colors = palette();
    // The pinned lane lies over other lanes, so it needs a background.
    context.fillStyle = colors.page;
    if (track.id === this.pinnedTrackId)
      context.fillRect(0, top - HEADER_HEIGHT, width, HEADER_HEIGHT + rowCount * ROW_HEIGHT + 2);
    context.fillStyle = colors.band;
    context.fillRect(0, top - HEADER_HEIGHT + 2, width, HEADER_HEIGHT - 4);
    context.fillStyle = colors.muted;
    const folded = rowCount && firstDepth ? ` · click for its ${firstDepth} outer calls` : "";
    context.fillText(`${rowCount ? "▾" : "▸"} ${track.name}${folded}`, 8, top - HEADER_HEIGHT / 2);
  }

  /**
   * Paints a lane's counter or its blocks.
   * @param {CanvasRenderingContext2D} context
   * @param {Lane} lane
   * @param {Frame[]} frames
   * @param {Set<number> | undefined} matches the frames that the search finds, if there is a search
   */
  #paintRows(context, { track, top, rowCount, firstDepth }, frames, matches) {
    const { width, height, scrollTop } = this.surface;
    const { from, to } = timeRange();
    const scale = width / (to - from);
    const colors = palette();
    if (track.counter)
      paintCounter(context, track.counter, {
        top,
        height: rowCount * ROW_HEIGHT - 1,
        width,
        xOf: (time) => this.xOf(time),
      });
    for (let index = 0; index < track.depth.length; index++) {
      const frame = track.frame[index];
      const y = top + (track.depth[index] - firstDepth) * ROW_HEIGHT;
      const left = Math.max(0, (track.start[index] - from) * scale);
      const length = Math.min(width, (track.end[index] - from) * scale) - left;
      if (length < 0 || y < top || y > scrollTop + height || y + ROW_HEIGHT < scrollTop) continue;
      const isDimmed = matches && !matches.has(track.mostly[index]);
      context.globalAlpha = isDimmed ? 0.22 : frame < 0 ? 0.8 : 1;
      context.fillStyle = this.#colors[track.mostly[index]];
      context.fillRect(left, y, length > 3 ? length - 1 : Math.max(1, length), ROW_HEIGHT - 1);
      context.globalAlpha = 1;
      if (length < 26) continue;
      context.fillStyle = colors.text;
      const name = frame < 0 ? `mostly ${frames[track.mostly[index]].name}` : frames[frame].name;
      context.fillText(fitName(context, name, length - 8).text, left + 3, y + ROW_HEIGHT / 2, length - 6);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintAxis(context) {
    const { width, scrollTop } = this.surface;
    const { from, to } = timeRange();
    context.fillStyle = palette().page;
    context.fillRect(0, scrollTop, width, AXIS_HEIGHT);
    context.fillStyle = palette().muted;
    const axis = ticks(from, to, width * 0.8);
    for (const time of axis.times) {
      context.fillRect(Math.round(this.xOf(time)), scrollTop + 4, 1, AXIS_HEIGHT - 6);
      context.fillText(formatTime(time, axis.step), this.xOf(time) + 4, scrollTop + AXIS_HEIGHT / 2 + 1);
    }
  }

  /**
   * Outlines the selected block, and draws a line from each of its launches to the work on the device.
   * @param {CanvasRenderingContext2D} context
   */
  #paintSelection(context) {
    if (!this.selected) return;
    const { track, depth, start, end } = this.selected;
    const clamped = (/** @type {number} */ time) => Math.max(-1e5, Math.min(1e5, this.xOf(time)));
    context.strokeStyle = palette().text;
    context.lineWidth = 1.5;
    context.strokeRect(
      clamped(start),
      this.topOf(track.id, depth),
      Math.max(1, clamped(end) - clamped(start) - 1),
      ROW_HEIGHT - 1,
    );
    context.lineWidth = 1;
    context.globalAlpha = this.connections.length > 20 ? 0.25 : 0.8;
    context.beginPath();
    for (const connection of this.connections) {
      const { launched, device_track, start } = connection;
      const [x, y] = [clamped(launched), this.launchTop(connection) + ROW_HEIGHT / 2];
      context.moveTo(x + 2.5, y);
      context.arc(x, y, 2.5, 0, 2 * Math.PI);
      context.moveTo(x, y);
      context.lineTo(clamped(start), this.topOf(device_track, 0) + ROW_HEIGHT - 1);
    }
    context.stroke();
    context.globalAlpha = 1;
  }
}
