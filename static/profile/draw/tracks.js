// Which tracks the timeline has, in which order, and what of them starts folded.

import { describeExtent } from "./counter.js";

/** @import {Frame, Timeline, Track} from "../../common/types.js" */

const MAX_COUNTERS_ON_TOP = 4;
/** This many calls around all that a thread does, or more, start folded. */
const MANY_OUTER_CALLS = 4;

/**
 * A stand-in frame for something that is on no stack, such as a marker or a counter.
 * @param {string} name
 * @returns {Frame}
 */
export const keylessFrame = (name) => ({ name, key: "", kind: "other" });

/**
 * Makes tracks of a reply's counters and markers, and puts all tracks in the order in which they are drawn. A marker's
 * name becomes a frame without a key.
 * @param {Timeline} reply
 * @returns {Timeline}
 */
export function withAllTracks(reply) {
  const { frames, tracks, marker_tracks: markerTracks, marker_names: markerNames, counters } = reply;
  const ofNoDevice = { is_device: false, feeds_device: false };
  const noBlocks = { ...ofNoDevice, depth: [], start: [], end: [], frame: [], mostly: [] };
  const counterTracks = counters
    .filter(({ value }) => value.some(Boolean))
    .map((counter) => ({
      ...noBlocks,
      id: counter.id,
      name: `${counter.name} · ${describeExtent(counter)}`,
      counter,
    }));
  const asFrame = (/** @type {number} */ name) => (name < 0 ? name : frames.length + name);
  const markers = markerTracks.map((track) => ({
    ...track,
    ...ofNoDevice,
    frame: track.frame.map(asFrame),
    mostly: track.mostly.map(asFrame),
  }));
  // A device track has only one row, and a thread can have many. With the devices on top, both are in sight at first.
  // Counters go above the threads too, unless there are many, or there is device work.
  const devices = tracks.filter((track) => track.is_device);
  const threads = tracks
    .filter((track) => !track.is_device)
    .sort((a, b) => Number(b.feeds_device) - Number(a.feeds_device));
  const [countersOnTop, countersAtBottom] =
    counters.length <= MAX_COUNTERS_ON_TOP && !devices.length ? [counterTracks, []] : [[], counterTracks];
  return {
    ...reply,
    frames: [...frames, ...markerNames.map(keylessFrame)],
    tracks: [...devices, ...countersOnTop, ...threads, ...markers, ...countersAtBottom],
  };
}

/**
 * Beside device work, only the streams and the threads that feed them start open.
 * @param {Track} track
 * @param {Track[]} all
 */
export const startsFolded = (track, all) =>
  all.some((other) => other.feeds_device) && !track.is_device && !track.feeds_device;

/**
 * How many rows at the top of a thread only hold the calls that have started the program. The innermost of them stays.
 * @param {Track} track
 */
export function outerRowCount({ depth, start, end, frame }) {
  /** @type {number[]} */
  const longest = [];
  let [first, last] = [Infinity, -Infinity];
  depth.forEach((row, at) => {
    longest[row] = Math.max(longest[row] ?? 0, frame[at] < 0 ? 0 : end[at] - start[at]);
    [first, last] = [Math.min(first, start[at]), Math.max(last, end[at])];
  });
  const count = longest.findIndex((length = 0) => length < 0.9 * (last - first));
  return count >= MANY_OUTER_CALLS ? count - 1 : 0;
}
