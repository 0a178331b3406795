// Records the programs in fixtures/recipes with perf, and checks what emberview reads against perf itself.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { BINARY } from "./measure.js";

const RECIPES = join(import.meta.dirname, "../fixtures/recipes");
const WANTED_BYTES = 300e6;
const LEAST_BYTES = 200e6;
const TRIAL_ROUNDS = 40;

/** @type {(line: string, folder: string) => string} */
const shell = (line, folder) =>
  String(execSync(line, { cwd: folder, stdio: ["ignore", "pipe", "ignore"], maxBuffer: 1 << 30 }));

const buildCpp = (/** @type {string} */ flags) => `g++ -O2 -g ${flags} ${RECIPES}/tree.cpp -o app -pthread`;
const buildRust = (/** @type {string} */ flags) => `rustc -O -g ${flags} ${RECIPES}/collatz.rs -o app`;
const STRIP = "objcopy --only-keep-debug app app.debug && strip app && objcopy --add-gnu-debuglink=app.debug app";
const PYTHON = `python3 ${RECIPES}/fibonacci.py`;

const PROGRAMS = [
  { name: "C++, frame pointers", build: buildCpp("-fno-omit-frame-pointer"), stacks: "fp", run: "./app" },
  { name: "C++, DWARF", build: buildCpp(""), stacks: "dwarf", run: "./app" },
  { name: "Rust, frame pointers", build: buildRust("-C force-frame-pointers=yes"), stacks: "fp", run: "./app" },
  { name: "Rust, DWARF", build: buildRust(""), stacks: "dwarf", run: "./app" },
  { name: "Rust, stripped, with a debug file", build: `${buildRust("")} && ${STRIP}`, stacks: "dwarf", run: "./app" },
  { name: "Python, frame pointers", build: "true", stacks: "fp", run: PYTHON },
  { name: "Python, DWARF", build: "true", stacks: "dwarf", run: PYTHON },
];

/**
 * @param {{line: string, samples: number}[]} entries
 * @returns {Map<string, number>} the samples of each line, most first
 */
function byLine(entries) {
  const sums = new Map();
  for (const { line, samples } of entries) sums.set(line, (sums.get(line) ?? 0) + samples);
  return new Map([...sums].sort(([, a], [, b]) => b - a));
}

/** @param {string} folder */
function countSamples(folder) {
  const report = shell("perf report --stats", folder);
  return Number(/SAMPLE events:\s+(\d+)/.exec(report)?.[1]);
}

/**
 * Fails unless the samples and the hottest line are perf's.
 * @param {string} folder
 * @returns {string[][]} a row of the table for each program
 */
export function compareWithPerf(folder) {
  return PROGRAMS.map(({ name, build, stacks, run }) => {
    shell(`${build} && perf record -q -F 999 --call-graph ${stacks} ${run}`, folder);
    const table = JSON.parse(shell(`"${BINARY}" top perf.data --json --metric samples --by line --limit 0`, folder));
    const ours = byLine(
      table.rows.map(({ name, file, self }) => ({
        line: `${file?.split("/").pop()}:${name.split(":").pop()}`,
        samples: self,
      })),
    );
    const lines = shell("perf script -G -F ip,srcline", folder).match(/^ +\S+:[1-9]\d*$/gm) ?? [];
    const [[hottest, samples]] = byLine(lines.map((line) => ({ line: line.trim(), samples: 1 })));
    const ourMost = Math.max(...[...ours].filter(([line]) => !line.startsWith("undefined")).map(([, count]) => count));
    assert.deepEqual([table.total, ours.get(hottest), ourMost], [countSamples(folder), samples, samples], name);
    return [`perf.data: ${name}`, `${table.total} samples, ${samples} at ${hottest}`, "perf: the same", ""];
  });
}

/** @param {string} folder */
export function largeRecording(folder) {
  const path = join(folder, "perf.data");
  const record = (/** @type {number} */ rounds) => {
    shell(`perf record -q -F 2999 -m 32M --call-graph dwarf ./app ${rounds}`, folder);
    return statSync(path).size;
  };
  shell(buildCpp(""), folder);
  // A faster machine gives fewer samples for a round, so a trial tells how many rounds it takes.
  const bytesPerRound = record(TRIAL_ROUNDS) / TRIAL_ROUNDS;
  const bytes = record(Math.ceil(WANTED_BYTES / bytesPerRound));
  assert.ok(bytes >= LEAST_BYTES, "the recording is much smaller than its trial promised");
  return { path, samples: countSamples(folder) };
}
