// Writes a job of many ranks from one real trace of the corpus. The ranks' times vary, and three are slow on purpose.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

export const TRACE = join(import.meta.dirname, "../../shared/corpus/models/diffusion-compiled.json.gz");
/** The trace has one step, in which this runs four times. Each of those runs becomes a step. */
const ITERATION = "nn.Module: SD3Transformer2DModel_0";
export const PLANTED = {
  slowRank: 37,
  slowStep: { rank: 21, step: 3 },
  slowFunction: { rank: 5, name: "launch_metadata" },
};
/** The healthy ranks take turns at these paces. */
const PACES = [1, 0.99, 1.01, 0.995, 1.005, 0.985, 1.015];
const WORK = ["kernel", "gpu_memcpy", "gpu_memset"];

/** @typedef {{ph: string, cat?: string, name: string, ts: number, dur?: number}} Event */
/** @typedef {(time: number) => number} Warp gives a time of the trace its time on a rank */

/**
 * Each call of the slow function that leaves the device idle takes longer. That adds a quarter to the steps.
 * @param {Event[]} events
 * @param {Event[]} steps
 * @returns {Warp}
 */
function slowFunction(events, steps) {
  const work = events.filter(({ cat }) => WORK.includes(cat));
  const isIdle = (/** @type {number} */ time) => !work.some(({ ts, dur }) => ts <= time && time <= ts + dur);
  const calls = events.filter(({ name }) => name.endsWith(`: ${PLANTED.slowFunction.name}`));
  const delays = calls
    .map(({ ts, dur }) => ts + dur - 0.005)
    .filter(isIdle)
    .sort((a, b) => a - b);
  const delay = steps.reduce((sum, { dur }) => sum + dur, 0) / 4 / delays.length;
  return (time) => {
    let [low, high] = [0, delays.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (delays[middle] < time) low = middle + 1;
      else high = middle;
    }
    return time + low * delay;
  };
}

/**
 * @param {string} folder
 * @param {number} rankCount
 * @returns {string[]} the files' names
 */
export function writeRanks(folder, rankCount) {
  const { traceEvents: events, distributedInfo, ...rest } = JSON.parse(String(gunzipSync(readFileSync(TRACE))));
  const whole = events.find(({ name }) => name.startsWith("ProfilerStep#"));
  const steps = events
    .filter(({ name }) => name === ITERATION)
    .map(({ ts, dur }, index) => ({ ...whole, name: `ProfilerStep#${index + 1}`, ts: ts - 0.002, dur: dur + 0.004 }));
  events.splice(events.indexOf(whole), 1, ...steps);
  const [origin, slow] = [steps[0].ts, steps[PLANTED.slowStep.step - 1]];
  /** @type {(pace: number) => Warp} */
  const atPace = (pace) => (time) => origin + (time - origin) * pace;
  const warps = new Map([
    [PLANTED.slowRank, atPace(1.2)],
    [PLANTED.slowStep.rank, (/** @type {number} */ time) => time + Math.max(0, Math.min(time - slow.ts, slow.dur)) / 2],
    [PLANTED.slowFunction.rank, slowFunction(events, steps)],
  ]);
  const healthy = PACES.map(atPace);
  /** @type {Map<Warp, Buffer>} */
  const bodies = new Map();
  const bodyOf = (/** @type {Warp} */ warp) => {
    const rounded = (/** @type {number} */ time) => Math.round(time * 1000) / 1000;
    const moved = (/** @type {Event} */ event) => {
      const ts = rounded(warp(event.ts));
      return { ...event, ts, ...("dur" in event && { dur: rounded(warp(event.ts + event.dur) - ts) }) };
    };
    // With the spaces that PyTorch writes.
    const text = (/** @type {Event} */ event) => JSON.stringify(moved(event)).replace(/":(?=\S)|,(?=["\d[])/g, "$& ");
    return gzipSync(`"traceEvents": [${events.map(text).join(", ")}]}`);
  };
  mkdirSync(folder, { recursive: true });
  return Array.from({ length: rankCount }, (_, rank) => {
    const warp = warps.get(rank) ?? healthy[rank % healthy.length];
    if (!bodies.has(warp)) bodies.set(warp, bodyOf(warp));
    // A gzip file may have several members, so ranks of one pace share the compression of their events.
    const start = JSON.stringify({ ...rest, distributedInfo: { ...distributedInfo, rank } }, null, 1).slice(0, -1);
    writeFileSync(join(folder, `rank${rank}.json.gz`), Buffer.concat([gzipSync(`${start},`), bodies.get(warp)]));
    return `rank${rank}.json.gz`;
  });
}
