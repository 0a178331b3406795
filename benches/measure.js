// Runs programs and requests, and takes their time and peak memory. Linux only.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";

/** @typedef {{seconds: number, mib: number}} Cost */

export const BINARY = process.env.EMBERVIEW_BINARY ?? join(import.meta.dirname, "../target/release/emberview");
const MEMORY_CAP_KIB = 8 << 20;

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * @param {number | string} pid
 * @returns {{own: number, mapped: number}[]} the resident KiB of a process and of each below it
 */
function residentSizes(pid) {
  try {
    const status = readFileSync(`/proc/${pid}/status`, "utf8");
    const [all, mapped] = [/VmRSS:\s*(\d+)/, /RssFile:\s*(\d+)/].map((field) => Number(field.exec(status)?.[1] ?? 0));
    const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
    );
    return [{ own: all - mapped, mapped }, ...children.flatMap(residentSizes)];
  } catch {
    return [];
  }
}

/**
 * A server and its child process share the pages of one program file, so only the largest mapping counts.
 * @param {number} pid
 * @returns {number} the resident memory of a process and all below it, in MiB
 */
function resident(pid) {
  const sizes = residentSizes(pid);
  return sizes.reduce((sum, { own }) => sum + own, Math.max(0, ...sizes.map(({ mapped }) => mapped))) / 1024;
}

/**
 * @param {number} pid
 * @param {() => Promise<unknown>} work
 * @returns {Promise<Cost>}
 */
export async function cost(pid, work) {
  let mib = 0;
  const [sampler, start] = [setInterval(() => (mib = Math.max(mib, resident(pid))), 20), performance.now()];
  await work().finally(() => clearInterval(sampler));
  return { seconds: (performance.now() - start) / 1000, mib };
}

/**
 * The measurements take turns, so that a slow minute of the machine slows all of them.
 * @param {(() => Promise<Cost>)[]} measures
 * @returns {Promise<Cost[]>} the medians of each
 */
export async function inTurns(measures, rounds = 5) {
  const costs = measures.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, measure] of measures.entries()) costs[index].push(await measure());
  return costs.map((all) => ({
    seconds: median(all.map(({ seconds }) => seconds)),
    mib: median(all.map(({ mib }) => mib)),
  }));
}

/** @param {string} line runs under the memory cap */
export const launch = (line) =>
  spawn("bash", ["-o", "pipefail", "-c", `ulimit -d ${MEMORY_CAP_KIB}; ${line}`], {
    stdio: ["ignore", "pipe", "ignore"],
  });

/** @param {string} line */
export function command(line) {
  const child = launch(line);
  return cost(child.pid, async () => {
    if ((await once(child, "exit"))[0] !== 0) throw new Error(`failed: ${line}`);
  });
}

/**
 * `ms` runs to the last byte.
 * @param {string} url
 * @returns {Promise<{ms: number, bytes: number, text: () => string, json: () => any}>}
 */
export async function call(url) {
  const start = performance.now();
  const sent = request(url, { headers: { "accept-encoding": "gzip" } }).end();
  const [reply] = await once(sent, "response");
  const body = Buffer.concat(await reply.toArray());
  const text = () => String(reply.headers["content-encoding"] ? gunzipSync(body) : body);
  if (reply.statusCode >= 300) throw new Error(`${url}: ${reply.statusCode} ${text()}`);
  return { ms: performance.now() - start, bytes: body.length, text, json: () => JSON.parse(text()) };
}

/**
 * curl sends a file with a third of the processor time that Node takes, and so leaves more of the cores to the server.
 * @param {string} api
 * @param {string} path
 * @returns {Promise<string>} the profile's id
 */
export async function upload(api, path) {
  const { stdout } = await promisify(execFile)("curl", ["-sS", "--fail-with-body", "-X", "POST", "-T", path, api]);
  return JSON.parse(stdout).id;
}

/** @param {string} data */
export async function serve(data) {
  const child = launch(`exec "${BINARY}" serve --listen 127.0.0.1:0 --data "${data}"`);
  const url = String((await once(child.stdout, "data"))[0])
    .trim()
    .split(" ")
    .pop();
  return { url, api: `${url}/api/v1/profiles`, pid: child.pid, stop: () => child.kill() && once(child, "exit") };
}
