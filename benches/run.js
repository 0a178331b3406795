// Measures the product and its peers in one run, checks that their totals agree, and prints a table.
// Usage: node benches/run.js [SECTION...]

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { ourPage, speedscope } from "./browser.js";
import { cores, scale, shares } from "./growth.js";
import { BINARY, call, command, cost, inTurns, launch, median, upload } from "./measure.js";
import { job } from "./job.js";
import { assembly, heap } from "./native.js";
import { compareWithPerf, largeRecording } from "./perf_data.js";
import { measurePushes } from "./pushes.js";
import {
  PRESETS,
  drawSvg,
  firstGraph,
  medianMs,
  ms,
  newStore,
  presetMs,
  row,
  scratch,
  size,
  toSvg,
  versus,
  withServer,
  workload,
} from "./setting.js";

/** @type {(program: string, ...words: string[]) => any} */
const lastJsonLine = (program, ...words) =>
  JSON.parse(
    String(execFileSync(program, words, { stdio: ["ignore", "pipe", "ignore"] }))
      .trim()
      .split("\n")
      .at(-1),
  );

/**
 * A copy of a trace without the device work whose launch is not in the file. HTA drops such work.
 * @param {string} path
 */
function withoutUnlaunchedWork(path) {
  const trace = JSON.parse(String(gunzipSync(readFileSync(path))));
  const launches = trace.traceEvents.filter(({ cat }) => cat === "cuda_runtime" || cat === "cuda_driver");
  const launched = new Set(launches.map(({ args }) => args.correlation));
  const isWork = (/** @type {string} */ category) => ["kernel", "gpu_memcpy", "gpu_memset"].includes(category);
  trace.traceEvents = trace.traceEvents.filter(({ cat, args }) => !isWork(cat) || launched.has(args.correlation));
  const copy = join(scratch, "launched.json");
  writeFileSync(copy, JSON.stringify(trace));
  return copy;
}

const SECTIONS = {
  async svg() {
    for (const [format, peer] of [
      ["folded", "inferno-flamegraph FILE"],
      ["perf", "inferno-collapse-perf FILE | inferno-flamegraph"],
    ]) {
      const file = workload(format);
      const [ours, theirs] = await inTurns([
        () => toSvg(file),
        () => drawSvg(peer.replace("FILE", file.path), file.total),
      ]);
      versus(`${format} (${size(file.path)}) to SVG`, ours, "inferno", theirs);
    }
  },

  async perfdata() {
    for (const line of compareWithPerf(newStore())) row(...line);
    const { path, samples } = largeRecording(newStore());
    const script = (/** @type {string} */ flags) =>
      drawSvg(`perf script -i ${path} ${flags} | inferno-collapse-perf | inferno-flamegraph`, "\\d+");
    const [ours, inlined, plain, samply] = await inTurns([
      () => drawSvg(`"${BINARY}" export ${path} --format svg --metric samples`, samples),
      () => script(""),
      () => script("--no-inline"),
      () => command(`samply import ${path} --save-only -o ${join(scratch, "samply.json")}`),
    ]);
    const work = `perf.data with DWARF stacks (${size(path)}) to SVG`;
    versus(work, ours, "`perf script` and inferno", inlined);
    versus(work, ours, "the same with `--no-inline`", plain);
    versus(work, ours, "`samply import`, which finds no names", samply);
  },

  async pprof() {
    const [file, hides] = [workload("pprof"), []];
    const openInPprof = async () => {
      const peer = launch(`exec "$(go tool -n pprof)" -http=127.0.0.1:17879 -no_browser ${file.path}`);
      const page = "http://127.0.0.1:17879/ui/flamegraph";
      let html = "";
      const spent = await cost(peer.pid, async () => {
        while (!html && peer.exitCode === null)
          html = await call(page).then(
            ({ text }) => text(),
            () => sleep(50, ""),
          );
      });
      assert.match(html, new RegExp(`"Total":${file.total}\\b`));
      hides.push((await call(`${page}?h=_PyEval`)).ms);
      await (peer.kill() && once(peer, "exit"));
      return spent;
    };
    const [ours, theirs] = await inTurns([() => firstGraph(file), openInPprof], 3);
    versus(`pprof (${size(file.path)}): upload to first graph`, ours, "`pprof -http`", theirs);
    const [preset, hide] = [await withServer([file], ({ api }, id) => presetMs(api, id)), median(hides)];
    row(
      "a preset, never asked before",
      ms(preset),
      `pprof's \`hide=\`: ${ms(hide)}`,
      `${(hide / preset).toFixed(0)}× as fast`,
    );
  },

  async speedscope() {
    const file = workload("pprof");
    const ours = await firstGraph(file);
    const loaded = await speedscope(file.path);
    if (!loaded)
      return row("the same pprof file", `${ours.seconds.toFixed(2)} s`, "speedscope: no graph within 180 s", "");
    assert.equal(loaded.total, file.total);
    row(
      "the same pprof file",
      `${ours.seconds.toFixed(2)} s`,
      `speedscope: ${loaded.seconds.toFixed(1)} s`,
      `${(loaded.seconds / ours.seconds).toFixed(1)}× as fast`,
    );
  },

  async trace() {
    const file = workload("trace");
    const check = `assert sum(round(e['dur'] * 1000) for e in trace['traceEvents'] if e.get('cat') == 'kernel') == ${file.total}`;
    const loadInPython = async () => {
      const peer = launch(
        `exec python3 -uc "import json, os; trace = json.load(open('${file.path}')); print(); ${check}; os._exit(0)"`,
      );
      const [spent, [code]] = await Promise.all([cost(peer.pid, () => once(peer.stdout, "data")), once(peer, "exit")]);
      assert.equal(code, 0);
      return spent;
    };
    const [ours, theirs] = await inTurns([() => firstGraph(file), loadInPython], 3);
    versus(`PyTorch trace (${size(file.path)}): upload to first graph`, ours, "`json.load`", theirs);
    await withServer([file], async ({ api }, id) => {
      const { duration } = (await call(`${api}/${id}/activity`)).json();
      /** @type {(share: number) => string} */
      const middle = (share) =>
        `to=${Math.round((duration * (1 + share)) / 2)}&from=${Math.round((duration * (1 - share)) / 2)}`;
      // Each range is a little shorter than the one before, so no view finds another's sums in a cache.
      let rangesAsked = 0;
      const newRanges = (/** @type {number} */ share) =>
        Array.from({ length: 5 }, () => middle(share * (1 - ++rangesAsked / 10_000)));
      for (const [work, route, share] of [
        ["its function table", "top?", 1],
        ["its inverted graph", "flamegraph?invert=true&", 1],
        ["its timeline, whole", "timeline?", 1],
        ["a tenth of its timeline", "timeline?", 0.1],
        ["a thousandth of its timeline", "timeline?", 0.001],
        ["its overview", "utilization?", 1],
        ["its graph of idle time", "flamegraph?metric=gpu_idle&", 1],
      ]) {
        const url = `${api}/${id}/${route}`;
        const first = await call(share === 1 ? url : url + middle(share));
        row(
          work,
          ms(await medianMs(newRanges(share).map((range) => url + range))),
          `the first time: ${ms(first.ms)}`,
          "",
        );
      }
    });
  },

  /** HTA's time is that of its load and temporal breakdown, without starting Python or importing anything. */
  async overview() {
    const path = process.env.HTA_TRACE;
    if (!path) return row("a PyTorch trace to its overview", "not run: set HTA_TRACE to a gzipped trace", "", "");
    const folder = newStore();
    copyFileSync(path, join(folder, "trace.json.gz"));
    const summary = (/** @type {string} */ file) => lastJsonLine(BINARY, "summary", file, "--json");
    const [ours, theirs] = [[], []];
    for (let run = 0; run < 7; run++) {
      const start = performance.now();
      summary(path);
      ours.push(performance.now() - start);
      theirs.push(lastJsonLine("python3", join(import.meta.dirname, "hta_breakdown.py"), folder));
    }
    const [{ idle, span }] = summary(withoutUnlaunchedWork(path)).devices;
    assert.deepEqual([idle, span], [theirs[0].idle, theirs[0].kernel]);
    const theirMs = median(theirs.map(({ seconds }) => seconds * 1000));
    const ratio = `${(theirMs / median(ours)).toFixed(1)}× as fast`;
    row(`PyTorch trace (${size(path)} gzipped) to its overview`, ms(median(ours)), `HTA: ${ms(theirMs)}`, ratio);
  },

  /** TraceLens's time is that of its report, without starting Python or importing anything. */
  async operators() {
    const path = process.env.TRACELENS_TRACE;
    if (!path) return row("a PyTorch trace to its operators", "not run: set TRACELENS_TRACE to a trace", "", "");
    const output = join(scratch, "report.txt");
    const report = async () => {
      const script = join(import.meta.dirname, "tracelens_report.py");
      const { mib } = await command(`python3 ${script} ${path} ${newStore()} | tail -n 1 > ${output}`);
      return { mib, seconds: JSON.parse(readFileSync(output, "utf8")).seconds };
    };
    const [ours, theirs] = await inTurns([() => command(`"${BINARY}" operators ${path} > /dev/null`), report], 3);
    versus(`PyTorch trace (${size(path)} gzipped) to its operators`, ours, "TraceLens", theirs);
  },

  async views() {
    const [file, store] = [workload("folded"), newStore()];
    const imported = await firstGraph(file, store);
    await withServer(
      [],
      async ({ api }) => {
        const [{ id }] = (await call(api)).json().profiles;
        const first = await call(`${api}/${id}/flamegraph`);
        row(
          "first graph after a restart",
          ms(first.ms),
          `the import: ${ms(imported.seconds * 1000)}`,
          `${((imported.seconds * 1000) / first.ms).toFixed(0)}× as fast`,
        );
        row("the default graph, gzipped", `${(first.bytes / 1000).toFixed(0)} kB`, "", "");
        const [keys, base] = [first.json().frames.map(({ key }) => key), await upload(api, workload("pprof").path)];
        for (const [work, ...routes] of [
          ["a name level", "flamegraph?names=1", "flamegraph?names=4", "flamegraph?names=raw"],
          ["a search", "flamegraph?search=step", "flamegraph?search=Functor1", "flamegraph?search=memcpy"],
          ["a zoom", ...[3, 9, 20].map((depth) => `flamegraph?focus=${keys.slice(1, depth).join(".")}`)],
          ["invert", "flamegraph?invert=true"],
          ["the function table", "top"],
          ["the call tree", "tree?depth=200&limit=20"],
          ["numbered siblings, merged", "flamegraph?merge_numbered=true"],
          ["an HTML file", "export?format=html"],
          ["a diff", `flamegraph?base=${base}`],
        ]) {
          row(work, ms(await medianMs(routes.map((route) => `${api}/${id}/${route}`))), "", "");
        }
        for (const level of ["basic", "normal", "verbose"]) {
          const url = `${api}/${id}/flamegraph?detail=${level}`;
          row(
            `the graph at \`detail=${level}\``,
            `${ms(await medianMs([url, url, url]))}, ${(Buffer.byteLength((await call(url)).text()) / 1000).toFixed(0)} kB`,
            "",
            "",
          );
        }
      },
      store,
    );
  },

  browser: () =>
    withServer([workload("pprof"), workload("trace")], async ({ url }, graph, trace) => {
      const { click, hover, zoom, timeline } = await ourPage(`${url}/p/${graph}`, `${url}/p/${trace}`);
      row("click to painted graph", ms(click), "", "");
      row(
        "hover; zoom; timeline zoom",
        `${[hover, zoom, timeline].map(Math.round).join("; ")} frames a second`,
        "",
        "",
      );
    }),

  load: () =>
    withServer([workload("pprof")], async ({ api }, id) => {
      const [times, { path }] = [[], workload("trace")];
      let isUploading = true;
      const viewers = Array.from({ length: 32 }, async (_, viewer) => {
        await sleep((viewer * 1000) / 32);
        for (let click = viewer; isUploading; click++) {
          times.push(
            (await Promise.all([call(`${api}/${id}/flamegraph?preset=${PRESETS[click % 3]}`), sleep(1000)]))[0].ms,
          );
        }
      });
      for (let round = 0; round < 6; round++) await upload(api, path);
      isUploading = false;
      await Promise.all(viewers);
      row(
        `32 viewers, a switch a second each, during uploads (${times.length} replies)`,
        `99 in 100 within ${ms(times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)])}`,
        "",
        "",
      );
    }),

  async pushes() {
    for (const line of await measurePushes(newStore())) row(...line);
  },

  async list() {
    const [store, times] = [newStore(), []];
    await firstGraph(workload("pprof", 2000), store);
    const shared =
      "format, created_at, time, view, tags, pinned, original, original_size, model, model_version, outline, details";
    for (const [from, to] of [
      [1, 100],
      [100, 100_000],
    ]) {
      const copies = `WITH RECURSIVE n(i) AS (SELECT ${from} UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${to})
        INSERT INTO profiles (id, name, search, ${shared})
        SELECT 'copy' || i, 'run ' || i, 'nightly run ' || i, ${shared} FROM n, (SELECT * FROM profiles LIMIT 1)`;
      execFileSync("python3", [
        "-c",
        "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])",
        join(store, "emberview.db"),
        copies,
      ]);
      const ask = async (/** @type {string} */ api, /** @type {string} */ query) =>
        ms(await medianMs(Array(21).fill(`${api}?${query}`)));
      times.push(
        await withServer(
          [],
          async ({ api }) =>
            `${await ask(api, "cursor=90")}; ${await ask(api, "q=nightly")}; ${await ask(api, "q=absent")}`,
          store,
        ),
      );
    }
    row("100,000 profiles: a page; a common word; an absent word", times[1], `100 profiles: ${times[0]}`, "");
  },

  job,
  heap,
  assembly,
  cores,
  scale,
  shares,
};

console.log(`${cpus().length} cores of ${cpus()[0].model}\n`);
row("work", "emberview", "against", "ratio");
row("---", "---", "---", "---");
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS)) await SECTIONS[name]();
} finally {
  rmSync(scratch, { recursive: true });
}
