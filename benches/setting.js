// What the sections of the benchmark share: its files, its servers and its table.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BINARY, call, command, cost, median, serve, upload } from "./measure.js";
import { writeWorkload } from "./workload.js";

/** @import {Cost} from "./measure.js" */

export const STACKS = 200_000;
export const PRESETS = ["hide_python_internals", "hide_libc", "hide_cuda_internals"];
export const scratch = mkdtempSync(join(tmpdir(), "emberview-bench-"));
const svg = join(scratch, "out.svg");
export const newStore = () => mkdtempSync(join(scratch, "store-"));
/** @type {Map<string, {path: string, total: number}>} */
const files = new Map();

/**
 * Has the program in WORKLOAD_GENERATOR write the file in place of the project's own generator.
 * @type {typeof writeWorkload}
 */
function writeOtherWorkload(format, stacks, path) {
  const words = [format === "trace" ? "kineto" : format, "--stacks", String(stacks), "-o", path];
  return JSON.parse(String(execFileSync(process.env.WORKLOAD_GENERATOR, words))).total_weight;
}

/** @param {string} format */
export function workload(format, stacks = STACKS) {
  const path = join(scratch, `${format}-${stacks}`);
  const write = process.env.WORKLOAD_GENERATOR ? writeOtherWorkload : writeWorkload;
  if (!files.has(path)) files.set(path, { path, total: write(format, stacks, path) });
  // No measurement is to wait for the disk, either to write the file or to read it back.
  execFileSync("sh", ["-c", 'sync && cat "$0" > /dev/null', path]);
  return files.get(path);
}

export const row = (/** @type {string[]} */ ...cells) => console.log(`| ${cells.join(" | ")} |`);
export const show = (/** @type {Cost} */ { seconds, mib }) => `${seconds.toFixed(2)} s, ${mib.toFixed(0)} MiB`;
export const ms = (/** @type {number} */ value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const size = (/** @type {string} */ path) => `${(statSync(path).size / 1e6).toFixed(0)} MB`;

/** @type {(work: string, ours: Cost, peer: string, theirs: Cost) => void} */
export const versus = (work, ours, peer, theirs) =>
  row(
    work,
    show(ours),
    `${peer}: ${show(theirs)}`,
    `${(theirs.seconds / ours.seconds).toFixed(1)}× as fast, 1/${(theirs.mib / ours.mib).toFixed(1)} of the memory`,
  );

/**
 * Runs `use` on a server that holds the files.
 * @template T
 * @param {{path: string}[]} uploads
 * @param {(server: Awaited<ReturnType<typeof serve>>, ...ids: string[]) => Promise<T>} use
 */
export async function withServer(uploads, use, store = newStore()) {
  const [server, ids] = [await serve(store), []];
  try {
    for (const { path } of uploads) ids.push(await upload(server.api, path));
    return await use(server, ...ids);
  } finally {
    await server.stop();
  }
}

/** @param {{path: string, total: number}} file */
export const firstGraph = ({ path, total }, store = newStore()) =>
  withServer(
    [],
    ({ pid, api }) =>
      cost(pid, async () =>
        assert.equal((await call(`${api}/${await upload(api, path)}/flamegraph`)).json().total, total),
      ),
    store,
  );

/** @param {string[]} urls each asked once */
export async function medianMs(urls) {
  const times = [];
  for (const url of urls) times.push((await call(url)).ms);
  return median(times);
}

export const presetMs = (/** @type {string} */ api, /** @type {string} */ id) =>
  medianMs(PRESETS.map((key) => `${api}/${id}/flamegraph?preset=${key}`));

/**
 * @param {string} line writes an SVG to standard output
 * @param {number | string} total what the SVG must add up to, or a regular expression for it
 */
export async function drawSvg(line, total) {
  const spent = await command(`${line} > ${svg}`);
  assert.match(readFileSync(svg, "utf8"), new RegExp(`total_samples="${total}"`), line);
  return spent;
}

/** @param {{path: string, total: number}} file */
export const toSvg = ({ path, total }) => drawSvg(`"${BINARY}" export ${path} --format svg`, total);
