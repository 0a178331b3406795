// The graph, the details, the actions and the address agree on what is selected.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  CLIPBOARD,
  choose,
  clickFrame,
  clipboard,
  exported,
  openPane,
  openTab,
  picture,
  press,
  settled,
  spot,
  start,
} from "./harness.js";
import { kernel, operator, trace } from "./traces.js";

test("only_my_code is one switch, and leaves the others as they were", async (t) => {
  const server = await start(t);
  const id = await server.upload("<module> (report.py:9);uuid4 (uuid.py:7);getrandom (libc.so.6) 30");
  const page = await server.open(`/p/${id}?preset=hide_libc`);
  await page.getByRole("switch", { name: /Only my code hides 67% of frames/ }).click();
  assert.equal(await exported(page, "Folded stacks"), "<module> 30\n");
  await press(page, "m");
  assert.equal(new URL(page.url()).search, "?preset=hide_libc");
});

test("where a merged frame splits, the graph and the details follow its heaviest part under that caller", async (t) => {
  const server = await start(t);
  const id = await server.upload("a;void k<Add>() 10\na;void k<Mul>() 30\nb;void k<Add>() 25");
  const page = await server.open(`/p/${id}?names=1`, CLIPBOARD);
  await clickFrame(page, 2);
  await press(page, "6");
  assert.match(await page.innerText("nav"), /a\s*›\s*void k<Mul>\(\)$/);
  assert.match(await page.innerText("#details"), /Name\s+void k<Mul>\(\).*Total here\s+30 /s);
  await page.getByRole("button", { name: "Copy name" }).click();
  assert.equal(await clipboard(page), "void k<Mul>()");
  await choose(page, "Hide this function");
  await choose(page, "All");
  assert.equal(await exported(page, "Folded stacks"), "a 30\na;void k<Add>() 10\nb;void k<Add>() 25\n");
});

test("a zoom that was made with a preset on stays when it is turned off", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;qsort (libc.so.6);compare 30\nmain;rest 20");
  const page = await server.open(`/p/${id}?preset=hide_libc`);
  await clickFrame(page, 2);
  await page.getByRole("switch", { name: /libc/ }).click();
  await settled(page);
  assert.match(await page.innerText("nav"), /main\s*›\s*qsort\s*›\s*compare$/);
  assert.equal(await page.innerText("#zoomed"), "zoomed to 30");
});

test("a call path's figures and its function's are both shown, and labelled", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("a;hot 30\nb;hot 12")}`);
  await page.mouse.move(...(await spot(page, 2)));
  assert.match(await page.innerText("#tooltip"), /Total here\s+30 /);
  await clickFrame(page, 2);
  assert.match(await page.innerText("#details"), /Total here\s+30 .*Total, all calls\s+42 /s);
});

test("a library's, a file's and a group's row open the callers of the whole of it", async (t) => {
  const server = await start(t);
  const id = await server.upload("a;read (libc.so.6) 30\nb;write (libc.so.6) 20\nc;f (x.py:1) 7\nd;g (x.py:9) 4");
  for (const [by, search, caption, total] of [
    ["binary", "libc", /the library libc\.so\.6$/, 50],
    ["file", "x.py", /the file x\.py$/, 11],
  ]) {
    const page = await server.open(`/p/${id}?tab=functions&by=${by}&search=${search}`);
    await page.click("#row-0");
    await choose(page, "Show callers and callees");
    assert.match(await page.innerText(".caption"), caption);
    assert.match(await page.innerText("#details"), new RegExp(`Total\\s+${total} `));
  }
  const threads = await server.upload(trace(operator("a", 0, 10), operator("b", 10, 20), operator("c", 0, 5, 2)));
  const page = await server.open(`/p/${threads}?group=thread`);
  await clickFrame(page, 1);
  await choose(page, "Show callers and callees");
  assert.match(await page.innerText(".caption"), /the group /);
  assert.match(await page.innerText("#details"), /Total\s+30\.0 µs/);
});

test("a selection that the view excludes says so", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("main;hot 30\nmain;rest 20")}`);
  await clickFrame(page, 2);
  await choose(page, "Show callers and callees");
  await page.goto(`${page.url()}&filter=stack:name:equal:rest`);
  await page.getByText("The selected function, hot, has no samples in this view.").waitFor();
  await page.goto(`${page.url()}&filter=frame:name:not_equal:hot`);
  await page.getByText(/hides the selected frame|has no samples in this view/).waitFor();
});

test("a kernel's Show in graph leads to it after host_time", async (t) => {
  const server = await start(t);
  const id = await server.upload(trace(operator("aten::mm", 0, 4), kernel("gemm", { launched: 1, duration: 20 })));
  const page = await server.open(`/p/${id}?metric=host_time&tab=kernels`);
  await page.click("#row-0");
  await choose(page, "Show in graph");
  assert.match(await page.innerText("nav"), /›\s*gemm$/);
  assert.equal(await page.innerText("#total"), "GPU time: 20.0 µs");
});

test("a reload keeps the timeline's selected block, and scrolls to a selected row", async (t) => {
  const server = await start(t);
  const launches = [1, 31].map((launched) => kernel("gemm", { launched, duration: launched === 1 ? 20 : 8 }));
  const timeline = await server.open(
    `/p/${await server.upload(trace(operator("step", 0, 40), launches))}?tab=timeline`,
  );
  await press(timeline, "g", "ArrowDown", "ArrowRight");
  const selected = await picture(timeline);
  await timeline.reload();
  await timeline.locator("#details", { hasText: "Launched by" }).waitFor();
  assert.ok((await picture(timeline)) === selected);

  const stacks = Array.from({ length: 900 }, (_, at) => `f${at + 1} ${at + 1}`).join("\n");
  const table = await server.open(`/p/${await server.upload(stacks)}?tab=functions`);
  await table.$eval(".table", (box) => box.scrollTo(0, 26 * 700));
  await table.click("#row-705");
  await table.reload();
  await table.locator("#row-705[aria-selected=true]", { hasText: "f195" }).waitFor();
  await settled(table);
  const [row, box] = await Promise.all(["#row-705", ".table"].map((part) => table.locator(part).boundingBox()));
  assert.ok(row.y > box.y && row.y + row.height <= box.y + box.height);
});

test("Show both brings a deep launch into sight, and picking a kernel keeps its launch", async (t) => {
  const server = await start(t);
  const deep = Array.from({ length: 80 }, (_, at) => operator(`op${at}`, at, 400 - 2 * at));
  const work = [
    kernel("gemm", { launched: 100, start: 900, duration: 50 }),
    kernel("other", { launched: 120, start: 960, duration: 9 }),
  ];
  const page = await server.open(`/p/${await server.upload(trace(deep, work))}?tab=timeline`);
  await openPane(page, "Kernels");
  await page.locator("#picker").getByLabel(/^gemm/).check();
  await press(page, "g", "ArrowDown");
  await choose(page, "Show both");
  const range = new URL(page.url()).searchParams;
  assert.ok(range.get("from") <= 100_000 && (range.get("to") ?? Infinity) >= 950_000);
  // The twenty outermost calls are folded.
  assert.ok(await page.$eval(".surface", (box) => box.scrollTop + box.clientHeight >= 62 * 17));
  await press(page, "g", "ArrowDown");
  assert.match(await page.innerText("#details"), /Launched 1\s+gemm/);
  await openTab(page, "Kernels");
  assert.match(await page.innerText(".head"), /Name \(1\)/);
});
