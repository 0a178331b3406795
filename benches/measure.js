// Runs programs and requests, and takes their time and peak memory. Linux only.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readFileSync, readdirSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

/** @typedef {{seconds: number, mib: number}} Cost */

export const BINARY = process.env.EMBERVIEW_BINARY ?? join(import.meta.dirname, "../target/release/emberview");
const MEMORY_CAP_KIB = 8 << 20;

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * @param {number | string} pid
 * @returns {number} the resident memory of a process and all below it, in MiB
 */
function resident(pid) {
  try {
    const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
    );
    return children.reduce(
      (sum, child) => sum + resident(child),
      Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024,
    );
  } catch {
    return 0;
  }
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
 * @param {() => Promise<Cost>} measure
 * @param {number} times
 * @returns {Promise<Cost>} the medians
 */
export async function repeated(measure, times = 3) {
  const costs = [];
  while (costs.length < times) costs.push(await measure());
  return { seconds: median(costs.map(({ seconds }) => seconds)), mib: median(costs.map(({ mib }) => mib)) };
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
 * Sends a file if one is given. `ms` runs to the last byte.
 * @param {string} url
 * @param {string} [file]
 * @returns {Promise<{ms: number, bytes: number, text: () => string, json: () => any}>}
 */
export async function call(url, file) {
  const [start, headers] = [
    performance.now(),
    { "accept-encoding": "gzip", ...(file && { "content-length": statSync(file).size }) },
  ];
  const sent = request(url, { method: file ? "POST" : "GET", headers });
  if (file) createReadStream(file, { highWaterMark: 1 << 20 }).pipe(sent);
  else sent.end();
  const [reply] = await once(sent, "response");
  const body = Buffer.concat(await reply.toArray());
  const text = () => String(reply.headers["content-encoding"] ? gunzipSync(body) : body);
  if (reply.statusCode >= 300) throw new Error(`${url}: ${reply.statusCode} ${text()}`);
  return { ms: performance.now() - start, bytes: body.length, text, json: () => JSON.parse(text()) };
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
