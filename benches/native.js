// Records a heap and a large binary, and times emberview against each recorder's own tool.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { BINARY, command, inTurns } from "./measure.js";
import { newStore, size, versus } from "./setting.js";

const RECIPES = join(import.meta.dirname, "../fixtures/recipes");
/** `leak.c` allocates 21 times for each request. */
const REQUESTS = 477_000;

/** @type {(line: string, folder: string) => string} */
const shell = (line, folder) => String(execSync(line, { cwd: folder, stdio: ["ignore", "pipe", "ignore"] }));

export async function heap() {
  const folder = newStore();
  shell(`gcc -O1 -g -fno-inline ${RECIPES}/leak.c -o leak && heaptrack -o heap ./leak ${REQUESTS}`, folder);
  const path = join(folder, String(readdirSync(folder).find((name) => name.startsWith("heap."))));
  const ours = JSON.parse(shell(`"${BINARY}" top ${path} --json --metric alloc_objects`, folder)).total;
  const theirs = /calls to allocation functions: (\d+)/.exec(shell(`heaptrack_print ${path}`, folder))?.[1];
  assert.equal(ours, Number(theirs));
  const lines = [`"${BINARY}" summary ${path}`, `heaptrack_print ${path}`];
  const costs = await inTurns(lines.map((line) => () => command(`${line} > /dev/null`)));
  versus(`heaptrack, ${(ours / 1e6).toFixed(1)} million allocations`, costs[0], "heaptrack_print", costs[1]);
}

/** Node itself is the large binary. */
export async function assembly() {
  const [folder, node] = [newStore(), realpathSync(process.execPath)];
  const work =
    "const text = JSON.stringify(Array(1e5).fill('a'.repeat(99))); for (let n = 0; n < 99; n++) JSON.parse(text)";
  shell(`perf record -q -F 2999 ${node} -e "${work}"`, folder);
  const rows = JSON.parse(shell(`"${BINARY}" top perf.data --json --names 5 --detail verbose`, folder)).rows;
  const { name, key } = rows.find(({ binary }) => binary === "node");
  const lines = [
    `"${BINARY}" source perf.data ${key} --names 5 --assembly`,
    `perf annotate --stdio --no-source -s '${name.replace(/^\S+ (?=v8)/, "").replace(/\(.*/, "")}'`,
  ];
  for (const line of lines) assert.match(shell(line, folder), /\bcmp/, line);
  const costs = await inTurns(lines.map((line) => () => command(`cd ${folder} && ${line} > /dev/null`)));
  versus(`A function's instructions in a binary of ${size(node)}`, costs[0], "perf annotate", costs[1]);
}
