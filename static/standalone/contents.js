// The data in an exported HTML file. `server/export/html/contents.rs` writes it.

import { find } from "../common/dom.js";

/** @import {Frame, Metric} from "../common/types.js" */

/**
 * A frame with its raw name. `names` has the other levels, with null where the name is that of the next level. Frames with
 * the same number in `shown_as` show as one at that level. `hidden_by` is an index in `rule_sets`.
 * @typedef {Frame & {names: (string | null)[], shown_as: number[], hidden_by: number, always_collapses?: boolean,
 *   numbered_name?: string}} FileFrame
 * @typedef {{total: number, samples: {stack_step: number[], dropped_by: number[], weight: number[]}}} FileSide
 *
 * @typedef {object} Contents
 * @property {FileFrame[]} frames
 * @property {{parent_distance: number[], frame: number[]}} stacks without the root, which is stack 0
 * @property {{key: string}[]} rules the presets and filters that can be switched
 * @property {number[][]} rule_sets
 * @property {(Metric & {sides: FileSide[]})[]} metrics
 * @property {Record<string, any>} fixed_replies by route
 * @property {Frame} root
 * @property {Frame} all_hidden
 */

const packed = Uint8Array.from(atob(find("#contents").textContent ?? ""), (character) => character.charCodeAt(0));

/** @type {Contents} */
export const contents = await new Response(
  new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")),
).json();

/** The parent and the frame of each stack. The root has -1 for both. */
export const stacks = {
  parent: [-1, ...contents.stacks.parent_distance.map((distance, index) => index + 1 - distance)],
  frame: [-1, ...contents.stacks.frame],
};

/**
 * @param {FileSide} side
 * @param {(stack: number, weight: number, droppedBy: number) => void} visit
 */
export function eachSample({ samples }, visit) {
  let stack = 0;
  samples.stack_step.forEach((step, row) => visit((stack += step), samples.weight[row], samples.dropped_by[row]));
}
