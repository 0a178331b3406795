// Opens whole jobs, checks that their planted faults are found, and takes the time and memory.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { copyFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { PLANTED, TRACE, writeRanks } from "./job_files.js";
import { BINARY, call, cost, median, upload } from "./measure.js";
import { ms, newStore, row, show, withServer } from "./setting.js";

const VIEWS = [
  ["overview", "utilization"],
  ["graph", "flamegraph"],
  ["function table", "top"],
  ["table of kernels", "kernels"],
  ["table of operators", "operators"],
  ["graph of host time", "flamegraph?metric=host_time"],
  ["timeline of one rank", "timeline?label=rank=7"],
  ["overview of one rank", "utilization?label=rank=9"],
  ["comparison of two ranks", "flamegraph?metric=host_time&label=rank=5&base_label=rank=7"],
  ["graph of idle time", "flamegraph?metric=gpu_idle"],
  ["overview of one step", "utilization?label=step=2"],
];
const HTA_RANKS = 4;
const JSON_LOAD =
  "import gzip, json, sys, time; text = gzip.open(sys.argv[1]).read(); start = time.time(); json.loads(text); print(time.time() - start)";

/** @param {{label: string, step: string | null, cause: string | null}[]} outliers */
function checkPlanted(outliers) {
  const { slowRank, slowStep, slowFunction } = PLANTED;
  const found = outliers.map(({ label, step }) => `${label} ${step}`).sort();
  const planted = [`rank=${slowRank} null`, `rank=${slowStep.rank} ${slowStep.step}`, `rank=${slowFunction.rank} null`];
  assert.deepEqual(found, planted.sort());
  assert.match(
    outliers.find(({ label }) => label === `rank=${slowFunction.rank}`).cause,
    new RegExp(slowFunction.name),
  );
}

/**
 * @param {{url: string, api: string, pid: number}} server
 * @param {string} job an archive, or a folder
 */
async function open({ url, api, pid }, job) {
  let path = "";
  const spent = await cost(pid, async () => {
    const send = async () => (await promisify(execFile)(BINARY, ["upload", job, "--server", url])).stdout.trim();
    path = `${api}/${job.endsWith(".tar") ? await upload(api, job) : (await send()).split("/").pop()}`;
    checkPlanted((await call(`${path}/utilization`)).json().outliers);
  });
  return { ...spent, path };
}

/** @param {string} folder */
async function htaSecondsForARank(folder) {
  const some = newStore();
  for (let rank = 0; rank < HTA_RANKS; rank++)
    copyFileSync(join(folder, `rank${rank}.json.gz`), join(some, `${rank}.json.gz`));
  const { stdout } = await promisify(execFile)("python3", [join(import.meta.dirname, "hta_breakdown.py"), some]);
  return JSON.parse(stdout.trim().split("\n").at(-1)).seconds / HTA_RANKS;
}

export async function job() {
  if (!existsSync(TRACE)) return row("a job", `not run: there is no ${TRACE}`, "", "");
  const folder = newStore();
  const [names, archive] = [writeRanks(folder, 128), join(newStore(), "job.tar")];
  execFileSync("tar", ["-cf", archive, ...names], { cwd: folder });
  const parse = () => 128 * Number(execFileSync("python3", ["-c", JSON_LOAD, join(folder, names[0])]));
  const small = await withServer([], async (server) => {
    const [jobs, parses] = [[], []];
    while (jobs.length < 3) {
      parses.push(parse());
      jobs.push(await open(server, archive));
      if (jobs.length > 1) continue;
      for (const [name, route] of VIEWS) row(`its ${name}`, ms((await call(`${jobs[0].path}/${route}`)).ms), "", "");
    }
    const [seconds, theirs] = [median(jobs.map((spent) => spent.seconds)), median(parses)];
    const ratio = (/** @type {number} */ other) => `${(other / seconds).toFixed(1)}× as fast`;
    row(
      "128 ranks, upload to overview",
      show({ ...jobs[0], seconds }),
      `json.load: ${theirs.toFixed(0)} s`,
      ratio(theirs),
    );
    const hta = await htaSecondsForARank(folder).catch(() => null);
    row(
      "the same",
      "",
      hta ? `HTA, from ${HTA_RANKS} ranks: ${(128 * hta).toFixed(0)} s` : "HTA is absent",
      hta ? ratio(128 * hta) : "",
    );
    const inTurn = await cost(server.pid, async () => {
      for (const { path } of jobs) for (const [, route] of VIEWS) await call(`${path}/${route}`);
    });
    row("three such jobs, all those views in turn", show(inTurn), "", "");
    return seconds;
  });
  writeRanks(folder, 1024);
  const large = await withServer([], (server) => open(server, folder));
  row("1,024 ranks, folder to overview", show(large), "128 ranks", `${(large.seconds / small).toFixed(1)}× as long`);
  rmSync(folder, { recursive: true });
}
