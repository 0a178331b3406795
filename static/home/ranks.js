// Offers to open several traces as one profile: the ranks of a job, or a graph's replay and its capture.

import { get, root, send } from "../common/api.js";
import { isCapture, openWithCaptures } from "../common/captures.js";
import { attempt } from "../common/dialog.js";
import { button, el } from "../common/dom.js";

/** @import {Profile} from "../common/types.js" */

/**
 * @param {Profile} profile
 * @returns {Promise<string[]>} empty if the file does not say
 */
const ranksOf = async ({ id }) => (await get(`/profiles/${id}?detail=verbose`)).labels.rank ?? [];

/**
 * @param {Profile[]} profiles
 * @returns {Promise<HTMLElement | null>} null if two traces have the same rank, or they are no GPU traces
 */
export async function jobOffer(profiles) {
  const areCaptures = await Promise.all(profiles.length > 1 ? profiles.map(isCapture) : []);
  const [captures, replays] = [true, false].map((wanted) => profiles.filter((_, at) => areCaptures[at] === wanted));
  if (captures.length && replays.length && document.querySelector("#merge")) {
    const open = button("Open together", () => attempt(() => openWithCaptures(replays, captures)), "primary");
    return el("li", "card", el("strong", {}, "The capture can give the graph’s kernels their model."), open);
  }
  const traces = profiles.filter(({ metrics }) => metrics.some(({ name }) => name === "gpu_idle"));
  if (traces.length < 2 || !document.querySelector("#merge")) return null;
  const ranks = (await Promise.all(traces.map(ranksOf))).flat();
  if (new Set(ranks).size < ranks.length) return null;
  const hasRanks = ranks.length >= traces.length;
  const merge = async () => {
    open.disabled = true;
    const body = { profiles: traces.map(({ id }) => id) };
    const job = await send("POST", "/merges", body).finally(() => (open.disabled = false));
    location.assign(`${root}/p/${job.id}?tab=overview`);
  };
  const open = button("Open as one job", () => attempt(merge), "primary");
  const text = hasRanks
    ? `These are ${ranks.length} ranks of one job.`
    : `Are these ${traces.length} traces of one job?`;
  return el("li", "card", el("strong", {}, text), open);
}
