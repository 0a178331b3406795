// A trace of a graph's capture lends its stacks to a trace of that graph's replay.

import { get, root, send } from "./api.js";

/** @import {Profile} from "./types.js" */

/**
 * Whether a trace captures graphs, and replays none.
 * @param {Profile} profile
 */
export const isCapture = async ({ id, format }) =>
  format === "kineto" && "graph_captures" in (await get(`/profiles/${id}?detail=verbose`)).metadata;

/**
 * @param {Profile[]} replays
 * @param {Profile[]} captures
 */
export async function openWithCaptures(replays, captures) {
  const profiles = [...replays, ...captures].map(({ id }) => id);
  const merged = await send("POST", "/merges", { profiles, name: `${replays[0].name}, with its capture` });
  location.assign(`${root}/p/${merged.id}`);
}
