// How the work grows with a file's size, how it shrinks with a second core, and where its time goes.

import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { BINARY, call, inTurns } from "./measure.js";
import {
  STACKS,
  firstGraph,
  medianMs,
  ms,
  newStore,
  presetMs,
  row,
  scratch,
  show,
  toSvg,
  withServer,
  workload,
} from "./setting.js";

/** The work of each format's own row in the table. */
const IMPORTS = { folded: toSvg, perf: toSvg, pprof: firstGraph, trace: firstGraph };

/**
 * Times clicks that the server has not seen before.
 * @param {{api: string}} server
 * @param {string} id
 * @param {boolean} isTrace
 */
async function firstClicks({ api }, id, isTrace) {
  const ask = (/** @type {string[]} */ ...routes) => medianMs(routes.map((route) => `${api}/${id}/${route}`));
  const { frames, nodes } = (await call(`${api}/${id}/flamegraph`)).json();
  const widestPath = nodes.frame.slice(1).map((/** @type {number} */ frame) => frames[frame].key);
  const clicks = {
    preset: await presetMs(api, id),
    "only my code": await ask("flamegraph?preset=only_my_code"),
    "name level": await ask(...["1", "4", "raw"].map((level) => `flamegraph?names=${level}`)),
    zoom: await ask(...[2, 4, 8].map((depth) => `flamegraph?focus=${widestPath.slice(0, depth).join(".")}`)),
    invert: await ask("flamegraph?invert=true"),
    "function table": await ask("top"),
  };
  if (!isTrace) return clicks;
  const ranges = [1, 2, 3].map((start) => `from=${start}`);
  return {
    ...clicks,
    overview: await ask(...ranges.map((range) => `utilization?${range}`)),
    "whole timeline": await ask(...ranges.map((range) => `timeline?${range}`)),
    "10 ms of the timeline": await ask(...[5e9, 6e9, 7e9].map((from) => `timeline?from=${from}&to=${from + 1e7}`)),
  };
}

export async function scale() {
  for (const [format, importFile] of Object.entries(IMPORTS)) {
    const files = [workload(format), workload(format, STACKS * 10)];
    const label = (/** @type {string} */ work) => `${format} at ten times the size: ${work}`;
    const growth = (/** @type {number} */ from, /** @type {number} */ to) => `${(to / from).toFixed(1)}×`;
    const [usual, large] = await inTurns(
      files.map((file) => () => importFile(file)),
      3,
    );
    const grown = `grows ${growth(usual.seconds, large.seconds)}, ${growth(usual.mib, large.mib)}`;
    row(label("import"), show(large), `usual size: ${show(usual)}`, grown);
    // The larger perf text is past --max-upload, and has the same stacks as the folded file.
    const clicks = [];
    for (const file of format === "perf" ? [] : files) {
      const store = newStore();
      clicks.push(await withServer([file], (server, id) => firstClicks(server, id, format === "trace"), store));
      rmSync(store, { recursive: true });
    }
    for (const [click, before] of Object.entries(clicks[0] ?? {}))
      row(label(click), ms(clicks[1][click]), `usual size: ${ms(before)}`, `grows ${growth(before, clicks[1][click])}`);
    rmSync(files[1].path);
  }
}

export async function cores() {
  // The server and the client inherit this process's cores.
  const useCores = (/** @type {string} */ list) => execFileSync("taskset", ["-a", "-c", "-p", list, `${process.pid}`]);
  const allCores = String(execFileSync("taskset", ["-c", "-p", `${process.pid}`]))
    .trim()
    .split(" ")
    .pop();
  for (const [format, importFile] of Object.entries(IMPORTS)) {
    const file = workload(format);
    const importOn = (/** @type {string} */ list) => () => {
      useCores(list);
      return importFile(file).finally(() => useCores(allCores));
    };
    const [one, two] = await inTurns([importOn("0"), importOn("0,1")]);
    row(
      `${format} on two cores`,
      show(two),
      `on one: ${show(one)}`,
      `${(one.seconds / two.seconds).toFixed(2)}× as fast`,
    );
  }
}

/** Shares of the processor time of an export to SVG, which the product itself reads from perf's recording. */
export function shares() {
  const recording = join(scratch, "shares.data");
  for (const format of Object.keys(IMPORTS)) {
    const work = [BINARY, "export", workload(format).path, "--format", "svg", "-o", join(scratch, "shares.svg")];
    execFileSync("perf", ["record", "-q", "-F", "5000", "-o", recording, ...work], { stdio: "ignore" });
    const table = execFileSync(BINARY, ["top", recording, "--json", "--limit", "12", "--names", "1"], {
      stdio: "pipe",
    });
    const { rows, total } = JSON.parse(String(table));
    const largest = rows.map(({ name, self }) => `${((100 * self) / total).toFixed(0)}% \`${name}\``);
    row(`${format}: the largest shares`, largest.join(", "), "", "");
  }
}
