// The tab, the strip, the side bar, the details and the exports show one view, and filters match what is on the screen.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, clickFrame, exported, openPane, openTab, press, settled, spot, start } from "./harness.js";
import { kernel, operator, trace } from "./traces.js";

const TWO_THREADS = trace(
  operator("forward", 0, 50),
  operator("backward", 100, 30, 2),
  kernel("early", { launched: 1, duration: 20 }),
  kernel("late", { launched: 101, duration: 10, thread: 2 }),
);

test("Self is the function's own weight in the inverted and the callers graph", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;sort 155\nmain;sort;compare 20");
  const inverted = await server.open(`/p/${id}?invert=true&search=sort`);
  await inverted.mouse.move(...(await spot(inverted, 1, 0.5)));
  assert.match(await inverted.innerText("#tooltip"), /^sort.*Self, all calls\s+155 /s);
  const callers = await server.open(`/p/${id}?tab=callers`);
  await press(callers, "g", "ArrowUp");
  assert.match(await callers.innerText("#tooltip"), /^main.*Self, all calls\s+0 /s);
  await press(callers, "ArrowDown");
  assert.match(await callers.innerText("#tooltip"), /^sort.*Self(, all calls| here)\s+155 /s);
});

test("an export holds what the open tab shows, and the zoom waits for the way back", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("a;x 30\nb;y 20")}?invert=true`);
  await clickFrame(page, 1);
  assert.equal(await exported(page, "Folded stacks"), "x;a 30\n");
  await openTab(page, "Functions");
  assert.equal(await exported(page, "Folded stacks"), "a;x 30\nb;y 20\n");
  await openTab(page, "Flame graph");
  assert.equal(await exported(page, "Folded stacks"), "x;a 30\n");
});

test("the Kernels tab's strip, labels and exports are in device time", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(TWO_THREADS)}?metric=host_time`);
  const metrics = new Set();
  page.on(
    "request",
    (request) =>
      /\/(activity|labels)\?/.test(request.url()) && metrics.add(new URL(request.url()).searchParams.get("metric")),
  );
  await openTab(page, "Kernels");
  assert.deepEqual([...metrics], ["gpu_time"]);
  await openPane(page, "Labels");
  assert.match(await page.innerText("#labels"), /20\.0 µs.*10\.0 µs/s);
  assert.match(await exported(page, "Folded stacks"), /^.*;early 20000\n.*;late 10000\n$/);
});

test("By function lists functions, also after Lines was ticked", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("f (a.py:1) 30\nf (a.py:2) 20")}?lines=true&tab=functions`);
  assert.equal(await page.inputValue("#by"), "line");
  await page.selectOption("#by", "function");
  await page.locator(".head", { hasText: "Name (1)" }).waitFor();
  assert.match(await page.innerText("#row-0"), /^f\s*a\.py\s+50\s/);
});

test("the side bar follows the time range, and a thread means the one that launched", async (t) => {
  const server = await start(t);
  const id = await server.upload(TWO_THREADS);
  const page = await server.open(`/p/${id}?from=0&to=16000`);
  await openPane(page, "Kernels");
  assert.match(await page.innerText("#picker ul"), /^early\s+100/);
  assert.doesNotMatch(await page.innerText("#picker ul"), /late/);
  const whole = await server.open(`/p/${id}`);
  await openPane(whole, "Labels");
  await whole.locator("#labels li", { hasText: "10.0 µs" }).getByRole("checkbox").check();
  await whole.locator("#total", { hasText: "10.0 µs of 30.0 µs" }).waitFor();
});

test("a range that empties the base says so, and calls nothing new", async (t) => {
  const server = await start(t);
  const base = await server.upload(trace(operator("work", 0, 10)));
  const id = await server.upload(trace(operator("work", 0, 100)));
  const page = await server.open(`/p/${id}?base=${base}&from=50000&to=60000&tab=functions`);
  assert.match(await page.innerText("#notices"), /base/);
  assert.doesNotMatch(await page.innerText("#row-0"), /new/);
});

test("a list that is cut says so, and can be shown whole", async (t) => {
  const server = await start(t);
  const launches = Array.from({ length: 60 }, (_, at) =>
    kernel("gemm", { launched: 10 * at + 1, duration: 2, grid: [at + 1, 1, 1] }),
  );
  const page = await server.open(`/p/${await server.upload(trace(operator("step", 0, 700), launches))}?tab=kernels`);
  await page.click("#row-0");
  await page.getByText("The 50 largest of 60 launch configurations.").waitFor();
  await choose(page, "List all 60");
  assert.equal(await page.locator("#details tr").count(), 61);
  await openTab(page, "Timeline");
  await press(page, "g", "ArrowDown", "ArrowDown");
  await page.getByText("The first 8 of 60.").waitFor();
  await choose(page, "List all 60");
  assert.equal(await page.getByRole("button", { name: "Show both" }).count(), 60);
});

test("a filter typed as a name reads hides it", async (t) => {
  const server = await start(t);
  const page = await server.open(
    `/p/${await server.upload("main;void n::k<n::Add<float>, 4>(int) 30\nmain;void n::k<n::Mul<float>, 4>(int) 5")}`,
  );
  await press(page, "f");
  await page.selectOption("[name=match]", "equal");
  await page.fill("[name=value]", "n::k<Add<…>, 4>");
  await press(page, "Enter");
  assert.equal(await exported(page, "Folded stacks"), "main 30\nmain;n::k<Mul<…>, 4> 5\n");
});

test("a search finds files, libraries and symbols, and steps to matches outside the zoom", async (t) => {
  const server = await start(t);
  const id = await server.upload(
    "a;step (train.py:3) 50\nb;launch (libcudart.so.12) 30\nc;_ZN2at5addmmEv 15\nd;_ZN2at5addmmEv 5",
  );
  const page = await server.open(`/p/${id}?names=2`);
  for (const [text, share] of [
    ["train.py", "50"],
    ["libcudart", "30"],
    ["_ZN2at", "20"],
    ["addmm ", "20"],
  ]) {
    await page.fill("#search", text);
    await settled(page);
    assert.match(await page.innerText("#found"), new RegExp(`^${share}`), text);
  }
  await clickFrame(page, 1);
  assert.match(await page.innerText(".matches"), /^2 matches, all outside the zoom/);
  for (const total of [15, 5]) {
    await press(page, "n");
    assert.match(await page.innerText("#tooltip"), new RegExp(`^at::addmm.*Total here\\s+${total} `, "s"));
  }
});

test("a preset saved from the graph can be read, and holds in another profile", async (t) => {
  const server = await start(t);
  const page = await server.open(
    `/p/${await server.upload("main;launch (libcudart.so.12.4);void k<int>() 30")}?names=2`,
  );
  for (const [depth, item] of [
    [3, "Hide this function"],
    [2, "Hide this library"],
  ]) {
    await clickFrame(page, depth, 0.05, { button: "right" });
    await page.click(`#menu >> text=${item}`);
    await settled(page);
  }
  await page.click("#save-preset");
  await page.fill("#preset-dialog [name=name]", "Ours");
  assert.equal(
    await page.inputValue("#preset-dialog textarea"),
    "frame:name2:not_equal:k<int>\nframe:library:not_equal:libcudart.so",
  );
  await press(page, "Enter");
  await page.waitForURL(/preset=ours/);
  const other = await server.upload("main;launch (libcudart.so.13);int k<int>(char) 7");
  assert.equal(await exported(await server.open(`/p/${other}?preset=ours`), "Folded stacks"), "main 7\n");
});

test("the callers tab exports the stacks through its function", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("a;hot 30\nb;cold 20")}?tab=callers`);
  assert.equal(await exported(page, "Folded stacks"), "a;hot 30\n");
});

test("picking a kernel leaves host time, and the picker drops a hidden kernel", async (t) => {
  const server = await start(t);
  const id = await server.upload(TWO_THREADS);
  const page = await server.open(`/p/${id}?metric=host_time&filter=frame:name:not_equal:late`);
  assert.doesNotMatch(await page.innerText("#picker ul"), /late/);
  await openPane(page, "Kernels");
  await page
    .locator("#picker")
    .getByLabel(/^early/)
    .check();
  await page.locator("#total", { hasText: "GPU time: 20.0 µs of 30.0 µs" }).waitFor();
});
