// The loads that take most memory, all at once on a server under a 4 GiB cap. It reads a trace of the corpus.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { serveUnderCap } from "../tests/limits/server.js";
import { TRACE, writeRanks } from "./job_files.js";
import { BINARY, upload } from "./measure.js";

/** @typedef {Awaited<ReturnType<typeof serveUnderCap>>} Server */

const RANK_COUNT = Number(process.env.RANKS ?? 128);
const VIEWS = ["flamegraph", "utilization", "timeline", "top?metric=host_time", "flamegraph?metric=gpu_idle", "labels"];

/**
 * @param {string} folder
 * @returns {string} the path of a tar archive with the trace once for each rank
 */
function writeJob(folder) {
  const names = writeRanks(folder, RANK_COUNT);
  execFileSync("tar", ["-cf", "job.tar", ...names], { cwd: folder });
  return join(folder, "job.tar");
}

/**
 * Sends all but the last byte of a push of 31 MiB.
 * @param {Server} server
 * @param {Buffer} body
 */
async function stallPush(server, body) {
  const { hostname, port } = new URL(server.url);
  const socket = connect(Number(port), hostname).on("error", () => {});
  socket.write(`POST /ingest?name=slow HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length + 1}\r\n\r\n`);
  await new Promise((resolve) => socket.write(body, resolve));
  return socket;
}

/**
 * A field of a protobuf message that holds bytes.
 * @param {number} number
 * @param {Buffer} bytes
 */
function field(number, bytes) {
  const length = [];
  for (let rest = bytes.length; rest > 0 || !length.length; rest >>= 7)
    length.push((rest & 127) | (rest > 127 ? 128 : 0));
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...length]), bytes]);
}

/** A small request whose 150 profiles unpack to 30 MiB each. */
function packedPush() {
  const profile = field(2, field(1, gzipSync("main;work 1\n".repeat((30 << 20) / 12))));
  return gzipSync(field(1, Buffer.concat(Array(150).fill(profile))));
}

/**
 * @param {Server} server
 * @param {string} figure
 */
const mibOf = (server, figure) =>
  Math.round(
    Number(new RegExp(`${figure}:\\s*(\\d+)`).exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1]) / 1024,
  );

export async function measureMix() {
  if (!existsSync(TRACE)) return console.log(`\nThe mix of loads is skipped, since there is no ${TRACE}.`);
  const folder = mkdtempSync(join(tmpdir(), "emberview-job-"));
  const server = await serveUnderCap(BINARY, ["--stall-timeout=1h"], 4);
  /** @type {Record<number, number>} */
  let statuses = {};
  /** @type {(path: string, options?: RequestInit) => Promise<void>} */
  const ask = async (path, options) => {
    const { status } = await server.ask(path, options);
    statuses[status] = (statuses[status] ?? 0) + 1;
  };
  /** @param {string} id */
  const look = async (id) => {
    for (const view of VIEWS) await ask(`profiles/${id}/${view}`);
  };
  /** @type {(load: string, work: () => Promise<unknown>) => Promise<void>} */
  const report = async (load, work) => {
    statuses = {};
    writeFileSync(`/proc/${server.pid}/clear_refs`, "5");
    await work();
    const start = performance.now();
    await ask("/ingest?name=small", { method: "POST", body: "main;work 1" });
    const pushMilliseconds = (performance.now() - start).toFixed(0);
    const counted = Math.round(Number(/cache_bytes (\d+)/.exec((await server.ask("/metrics")).text)[1]) / 2 ** 20);
    const replies = Object.entries(statuses).map(([status, count]) => `${count} × ${status}`);
    console.log(
      `| ${load} | ${replies.join(", ")} | ${mibOf(server, "VmHWM")} MiB | ${counted} MiB | ${pushMilliseconds} ms |`,
    );
  };
  const sockets = [];
  try {
    console.log(
      "\n| load | replies | the server's peak | the cache counts | a small push after it |\n| --- | --- | --- | --- | --- |",
    );
    const [job, body, packed, ids] = [writeJob(folder), Buffer.alloc(31 << 20, "main;work 1\n"), packedPush(), []];
    await report("60 pushers that stall at 31 MiB", async () => {
      sockets.push(...(await Promise.all(Array.from({ length: 60 }, () => stallPush(server, body)))));
    });
    await report(`and three jobs of ${RANK_COUNT} ranks, uploaded and opened in turn`, async () => {
      while (ids.length < 3) {
        ids.push(await upload(`${server.url}/api/v1/profiles`, job));
        await look(ids.at(-1));
      }
    });
    await report("and three users on one job each, beside ten pushes that unpack to 4 GB", () =>
      Promise.all([
        ...ids.map(look),
        ...Array.from({ length: 10 }, () => ask("/push.v1.PusherService/Push", { method: "POST", body: packed })),
      ]),
    );
  } finally {
    for (const socket of sockets) socket.destroy();
    await server.stop();
    rmSync(folder, { recursive: true });
  }
}
