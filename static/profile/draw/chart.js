// Lays out and paints the timeline: a track for each thread or stream, with time from left to right.

import { moment } from "../format.js";
import { range, ticks } from "../range.js";
import { frameColor, ink, showFrameLegend } from "./colors.js";
import { fit } from "./labels.js";
import { Surface } from "./surface.js";

/** @import {Connection, Timeline, Track} from "../../common/types.js" */

/** @typedef {{track: Track, depth: number, start: number, end: number, frame: number}} Block */

const ROW = 17;
const HEADER = 22;
const AXIS = 18;

export class Chart {
  /** @type {Timeline | null} */
  timeline = null;
  /** @type {{track: Track, top: number, rows: number}[]} */
  lanes = [];
  /** @type {Block | null} */
  selected = null;
  /** @type {Connection[]} */
  connections = [];
  /** @type {Set<number>} */
  #folded = new Set();
  /** @type {Map<number, number>} a track keeps the most rows that it has had, so that zooming moves nothing */
  #rows = new Map();
  /** @type {string[]} */
  #colors = [];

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
    if (isReshaped) this.#rows.clear();
    this.timeline = timeline;
    this.#colors = timeline.frames.map(frameColor);
    let top = AXIS;
    // Device tracks are one row each, so above the deep host tracks both stay in sight.
    this.lanes = timeline.tracks
      .toSorted((a, b) => Number(b.is_device) - Number(a.is_device))
      .map((track) => {
        this.#rows.set(
          track.id,
          track.depth.reduce((most, depth) => Math.max(most, depth + 1), this.#rows.get(track.id) ?? 1),
        );
        const lane = {
          track,
          top: top + HEADER,
          rows: this.#folded.has(track.id) ? 0 : (this.#rows.get(track.id) ?? 1),
        };
        top = lane.top + lane.rows * ROW + 2;
        return lane;
      });
    this.surface.setContentHeight(top);
    showFrameLegend(timeline.frames);
    this.surface.redraw();
  }

  /**
   * Folds or unfolds the track whose header is at a height, if there is one.
   * @param {number} y
   */
  foldAt(y) {
    const id = this.lanes.find(({ top }) => top - HEADER <= y && y < top)?.track.id;
    if (id === undefined || !this.timeline) return;
    if (!this.#folded.delete(id)) this.#folded.add(id);
    this.show(this.timeline, false);
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = range();
    return ((time - from) / (to - from)) * this.surface.width;
  }

  /**
   * @param {number} id a track's
   * @param {number} depth
   */
  topOf(id, depth) {
    const lane = this.lanes.find(({ track }) => track.id === id);
    return lane ? lane.top + Math.min(depth, lane.rows - 1) * ROW : NaN;
  }

  /**
   * @param {Track} track
   * @param {number} depth
   * @returns {Block[]} in time order
   */
  row(track, depth) {
    const indexes = track.depth.flatMap((at, index) => (at === depth ? [index] : []));
    return indexes
      .map((index) => ({ track, depth, start: track.start[index], end: track.end[index], frame: track.frame[index] }))
      .sort((a, b) => a.start - b.start);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  blockAt(x, y) {
    const lane = this.lanes.find(({ top, rows }) => top <= y && y < top + rows * ROW);
    const [from, to] = range();
    const pixel = (to - from) / this.surface.width;
    const blocks = lane ? this.row(lane.track, Math.floor((y - lane.top) / ROW)) : [];
    const near = (/** @type {number} */ slack) =>
      blocks.find(({ start, end }) => start - slack <= from + x * pixel && from + x * pixel <= end + slack);
    return near(0) ?? near(2 * pixel) ?? null;
  }

  /** @param {CanvasRenderingContext2D} context */
  #paint(context) {
    if (!this.timeline) return;
    const { frames, search } = this.timeline;
    const [{ width, height, top: scrolled }, [from, to], colors, matches] = [
      this.surface,
      range(),
      ink(),
      search && new Set(search.frames),
    ];
    const scale = width / (to - from);
    for (const { track, top, rows } of this.lanes) {
      if (top - HEADER > scrolled + height || top + rows * ROW < scrolled) continue;
      context.fillStyle = colors.band;
      context.fillRect(0, top - HEADER + 2, width, HEADER - 4);
      context.fillStyle = colors.muted;
      context.fillText(`${rows ? "▾" : "▸"} ${track.name}`, 8, top - HEADER / 2);
      for (let index = 0; rows && index < track.depth.length; index++) {
        const [y, frame] = [top + track.depth[index] * ROW, track.frame[index]];
        const left = Math.max(0, (track.start[index] - from) * scale);
        const length = Math.min(width, (track.end[index] - from) * scale) - left;
        if (length < 0 || y > scrolled + height || y + ROW < scrolled) continue;
        context.globalAlpha = matches && !matches.has(frame) ? 0.22 : 1;
        context.fillStyle = frame < 0 ? colors.faint : this.#colors[frame];
        context.fillRect(left, y, length > 3 ? length - 1 : Math.max(1, length), ROW - 1);
        context.globalAlpha = 1;
        if (frame < 0 || length < 26) continue;
        context.fillStyle = colors.text;
        context.fillText(fit(context, frames[frame].name, length - 8).text, left + 3, y + ROW / 2, length - 6);
      }
    }
    this.#paintSelection(context);
    context.fillStyle = colors.page;
    context.fillRect(0, scrolled, width, AXIS);
    context.fillStyle = colors.muted;
    const axis = ticks(from, to, width * 0.8);
    for (const time of axis.times) {
      context.fillRect(Math.round(this.xOf(time)), scrolled + 4, 1, AXIS - 6);
      context.fillText(moment(time, axis.step), this.xOf(time) + 4, scrolled + AXIS / 2 + 1);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintSelection(context) {
    if (!this.selected) return;
    const { track, depth, start, end } = this.selected;
    const clamped = (/** @type {number} */ time) => Math.max(-1e5, Math.min(1e5, this.xOf(time)));
    context.strokeStyle = ink().text;
    context.lineWidth = 1.5;
    context.strokeRect(
      clamped(start),
      this.topOf(track.id, depth),
      Math.max(1, clamped(end) - clamped(start) - 1),
      ROW - 1,
    );
    context.lineWidth = 1;
    context.globalAlpha = this.connections.length > 20 ? 0.25 : 0.8;
    context.beginPath();
    for (const { host_track, launched, device_track, start } of this.connections) {
      const host = this.lanes.find((lane) => lane.track.id === host_track)?.track;
      const deepest = host?.depth.reduce(
        (most, at, index) => (host.start[index] <= launched && launched < host.end[index] ? Math.max(most, at) : most),
        0,
      );
      const [x, y] = [clamped(launched), this.topOf(host_track, deepest ?? 0) + ROW / 2];
      context.moveTo(x + 2.5, y);
      context.arc(x, y, 2.5, 0, 2 * Math.PI);
      context.moveTo(x, y);
      context.lineTo(clamped(start), this.topOf(device_track, 0) + ROW - 1);
    }
    context.stroke();
    context.globalAlpha = 1;
  }
}
