// The Overview of the synthetic example job, and the ways into it and out of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, dropFiles, exported, openTab, settled, shareLink, start } from "./harness.js";

const JOB = "examples/synthetic-job.tar.gz";
const params = (page) => new URL(page.url()).searchParams;

async function follow(page, name) {
  await page.getByRole("link", { name }).first().click();
  await settled(page);
}

test("the example's first finding leads to a line of code, and the status line leads back", async (t) => {
  const page = await (await start(t)).open("/");
  await page.getByRole("button", { name: /Why four GPUs wait/ }).click();
  await page.getByRole("heading", { name: "The GPUs are busy 70.3% of the time" }).waitFor();
  assert.match(await page.innerText(".devices tr:has(.tag)"), /Rank 2\s+straggler/);
  await follow(page, "Show data.py:44");
  assert.match(await page.innerText("#details"), /augment:44/);
  assert.match(await page.innerText("#total"), /^GPU idle time: 238 ms of 305 ms/);
  assert.match(await exported(page, "Folded stacks"), /;augment:44 \d+/);
  await follow(page, "GPU busy 70.3%");
  assert.equal(params(page).get("tab"), "overview");
});

test("a click on a step narrows every view to it, also for a link's reader, and a second click undoes that", async (t) => {
  const server = await start(t);
  const id = await server.upload(JOB);
  const page = await server.open(`/p/${id}?tab=overview`);
  await choose(page, "Step 22");
  assert.equal(await page.locator("[aria-label=Steps] tbody tr").count(), 6);
  const { steps } = await server.api("GET", `profiles/${id}/utilization?label=step=22`);
  const launched = steps.reduce((sum, step) => sum + step.gpu_time, 0);
  const reader = await server.open(await shareLink(page));
  assert.equal(await reader.innerText("#panel"), await page.innerText("#panel"));
  await openTab(reader, "Kernels");
  assert.match(await reader.innerText("#total"), new RegExp(`^GPU time: ${Math.round(launched / 1e6)} ms of`));
  await choose(page, "Step 22");
  assert.equal(params(page).get("label"), null);
});

test("the user names the step, and a name that no range has leaves the view as it is", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(JOB)}?tab=overview&label=step%3D22`);
  const name = async (text) => {
    await page.fill("[name=steps]", text);
    await page.keyboard.press("Enter");
    await settled(page);
  };
  await name("epoch");
  await page.getByText('no range or call named "epoch"').waitFor();
  assert.equal(params(page).get("steps"), null);
  await name("log_loss");
  await page.getByRole("button", { name: "Step 6", exact: true }).first().click();
  await page.reload();
  await settled(page);
  assert.deepEqual([params(page).get("steps"), await page.innerText("#notices")], ["log_loss", ""]);
});

test("a gap opens in the timeline, and shapes split an operator in the table", async (t) => {
  const server = await start(t);
  const id = await server.upload(JOB);
  const page = await server.open(`/p/${id}?tab=overview`);
  const [gap] = (await server.api("GET", `profiles/${id}/utilization`)).gaps;
  await follow(page, /^at /);
  assert.equal(params(page).get("tab"), "timeline");
  assert.ok(Number(params(page).get("from")) < gap.start && gap.start + gap.duration < Number(params(page).get("to")));
  await page.goto(`${server.url}/p/${id}?tab=functions&search=addmm`);
  await page.getByLabel("Shapes").check();
  await page.getByText("Name (2)").waitFor();
  assert.match(await page.textContent(".rows"), /addmm\(BFloat16\[8192\], BFloat16\[8192,4096\].*TFLOP\/s/s);
});

test("dropped traces of different ranks are offered as one job, and two runs of one rank are not", async (t) => {
  const page = await (await start(t)).open("/");
  const kernel = { ph: "X", cat: "kernel", name: "gemm", pid: 0, tid: 7, ts: 0, dur: 5, args: { stream: 7 } };
  const ofRank = (rank) => JSON.stringify({ distributedInfo: { rank }, traceEvents: [kernel] });
  await dropFiles(page, { "a.json": ofRank(0), "b.json": ofRank(0) });
  await page.getByText("Compare, with a.json").waitFor();
  await page.locator("#uploads[aria-busy=false]").waitFor();
  assert.equal(await page.getByText("Open as one job").count(), 0);
  await dropFiles(page, { "a.json": ofRank(0), "b.json": ofRank(1) });
  await page.getByText("Open as one job").click();
  await page.getByRole("link", { name: "Rank 1" }).waitFor();
});

/** A trace in which each of `processes` runs the steps, given as their names and their kernels' microseconds. */
function traceOf(steps, processes = [1]) {
  const events = processes.flatMap((pid) =>
    steps.flatMap(([name, dur], index) => {
      const [ts, args] = [index * 10_000, { correlation: pid * 100 + index }];
      return [
        { ph: "X", cat: "user_annotation", name, pid, tid: 1, ts, dur: 100 },
        { ph: "X", cat: "cuda_runtime", name: "cudaLaunchKernel", pid, tid: 1, ts, dur: 1, args },
        { ph: "X", cat: "kernel", name: "gemm", pid: 0, tid: 7, ts, dur, args: { ...args, device: pid } },
      ];
    }),
  );
  return JSON.stringify({ schemaVersion: 1, traceEvents: events }, null, 1);
}

const stepRows = (page) => page.locator("[aria-label=Steps] table").last().locator("tbody tr").allInnerTexts();

test("the table pairs steps as every other view does, and has one row for a step of two processes", async (t) => {
  const server = await start(t);
  const upload = (first, durations) => {
    const steps = durations.map((duration, index) => [`ProfilerStep#${first + index}`, duration]);
    return server.upload(traceOf(steps, [1, 2]));
  };
  const id = await upload(5, [1000, 2000]);
  const byNumber = await stepRows(await server.open(`/p/${id}?tab=overview&base=${await upload(6, [2000, 5000])}`));
  assert.equal(byNumber.length, 2);
  assert.match(byNumber[0], /1\.00 ms\s+–/);
  assert.match(byNumber[1], /2\.00 ms\s+no change/);
  const inOrder = await stepRows(await server.open(`/p/${id}?tab=overview&base=${await upload(50, [2000, 5000])}`));
  assert.match(inOrder[1], /2\.00 ms\s+51\s+−3\.00 ms/);
});

test("a server's phases have their rates, and a click on one narrows the view", async (t) => {
  const server = await start(t);
  const steps = [
    ["step[EXTEND bs=1 toks=800]", 8000],
    ["step[DECODE bs=4]", 2000],
  ];
  const page = await server.open(`/p/${await server.upload(traceOf(steps))}?tab=overview`);
  assert.match(await page.innerText("[aria-label=Steps] table"), /decode\s+1\s+2\.00 ms\s+2,000/);
  await choose(page, "decode");
  assert.equal((await stepRows(page)).length, 1);
  assert.match(await page.innerText("#total"), /^GPU time: 2\.00 ms of/);
});
