// A synthetic job of twenty ranks, of which rank 13 is slow on the host.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { choose, openPane, openTab, settled, shareLink, start } from "./harness.js";
import { kernel, operator } from "./traces.js";

const params = (page) => new URL(page.url()).searchParams;

function traceOf(rank) {
  const loading = rank === 13 ? 400 : 100 + (rank % 3);
  const length = loading + 1000;
  const traceEvents = [0, 1, 2].flatMap((step) => [
    { ...operator(`ProfilerStep#${step}`, step * length, length), cat: "user_annotation" },
    operator("load_rows", step * length, loading),
    operator("aten::mm", step * length + loading, 10),
    ...kernel("sgemm", { launched: step * length + loading + 1, duration: 990 }),
  ]);
  return JSON.stringify({ schemaVersion: 1, distributedInfo: { rank }, traceEvents });
}

/** Drops a folder as the system would, since a script can drop only files. */
async function openJob(t) {
  const [app, folder] = [await start(t), mkdtempSync(join(tmpdir(), "job-"))];
  t.after(() => rmSync(folder, { recursive: true }));
  for (let rank = 0; rank < 20; rank++) writeFileSync(join(folder, `rank${rank}.json`), traceOf(rank));
  writeFileSync(join(folder, "rank20.json"), "{");
  const page = await app.open("/");
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [folder], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, x: 400, y: 300, data });
  await page.getByText("On rank 13, a step takes").waitFor();
  await settled(page);
  return { app, page };
}

test("a dropped folder opens on its outlier, which one click compares with the median rank", async (t) => {
  const { app, page } = await openJob(t);
  assert.match(await page.innerText("#notices"), /rank20\.json/);
  assert.match(await page.innerText(".devices tbody tr"), /Rank 13\s+outlier/);
  await page.getByRole("link", { name: "Compare", exact: true }).click();
  await settled(page);
  assert.match(await page.innerText("#comparison"), /Compared with rank \d+ of/);
  assert.match(await page.locator("#panel .rows > *").first().innerText(), /load_rows/);
  const reader = await app.open(await shareLink(page));
  assert.equal(await reader.innerText("#panel"), await page.innerText("#panel"));
  await choose(page, "Swap");
  await page.waitForURL(/base_label=rank(=|%3D)13/);
});

test("a cell of the heat map opens its rank and step", async (t) => {
  const { page } = await openJob(t);
  const { x, y, width, height } = await page.locator(".heat-map").boundingBox();
  await page.mouse.click(x + (13.5 / 20) * width, y + height / 2);
  assert.deepEqual(params(page).getAll("label"), ["rank=13", "step=1"]);
  await page.getByText("Compare rank 13 with the median").waitFor();
});

test("the timeline starts with two ranks, and the side bar finds any other", async (t) => {
  const { page } = await openJob(t);
  await openTab(page, "Timeline");
  await page.getByText(/Showing rank 13, the slowest, and rank \d+, the median/).waitFor();
  await openPane(page, "Labels");
  const ranks = page.locator("#labels details", { hasText: "rank (20)" });
  await ranks.evaluate((details) => (details.open = true));
  await ranks.getByRole("searchbox").fill("17");
  await ranks.getByRole("checkbox", { name: /^17/ }).check();
  await settled(page);
  assert.deepEqual([params(page).getAll("label"), await page.getByText("the slowest").count()], [["rank=17"], 0]);
});
