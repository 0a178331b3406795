import assert from "node:assert/strict";
import { test } from "node:test";
import { openPane, picture, press, settled, shareLink, start } from "./harness.js";

const TRAIN = "examples/pytorch-train.json.gz";

async function linkRestores(server, page) {
  const shown = await picture(page);
  assert.ok((await picture(await server.open(await shareLink(page)))) === shown);
}

test("Functions sorts, searches, and holds only the rows in sight", async (t) => {
  const server = await start(t);
  const stacks = Array.from({ length: 20_000 }, (_, at) => `main;f${at + 1} ${at + 1}`).join("\n");
  const page = await server.open(`/p/${await server.upload(stacks)}`);
  await page.getByRole("tab", { name: "Functions" }).click();
  await page.locator("#row-0", { hasText: "f20000" }).waitFor();
  await page.$eval(".table", (table) => table.scrollTo(0, 26 * 15_000));
  await page.locator("#row-15000", { hasText: "f5000" }).waitFor();
  assert.ok((await page.locator(".rows > *").count()) < 50);
  await page.getByRole("button", { name: "Self" }).click();
  await page.fill("#search", "f1999");
  await page.locator(".head", { hasText: "Name (11)" }).waitFor();
  assert.match(await page.innerText("#row-0"), /^f1999\b/);
  await linkRestores(server, page);
});

test("Callers and callees follow the selected function", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("main;a;hot 30\nmain;b;hot;leaf 10")}?tab=callers`);
  assert.match(await page.innerText(".caption"), /hot$/);
  await press(page, "g", "ArrowUp", "Enter");
  assert.match(await page.innerText(".caption"), /\ba$/);
  await press(page, "ArrowDown", "ArrowDown", "ArrowDown");
  assert.match(await page.innerText("#tooltip"), /^hot/);
  await linkRestores(server, page);
});

test("dragging on the strip narrows the timeline, where a kernel shows its launch", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(TRAIN)}?tab=timeline&preset=hide_cuda_internals`);
  const { x, y, width } = await page.locator("#activity canvas").boundingBox();
  await page.mouse.move(x + width * 0.5, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.6, y + 20);
  await page.mouse.up();
  await page.locator("#total", { hasText: " of 11.4 ms" }).waitFor();
  await press(page, "1");
  await linkRestores(server, page);
  await press(page, "+", "g", "ArrowDown");
  assert.match(await page.innerText("#details"), /Launched by\s+aten::/);
  await press(page, "ArrowDown");
  assert.match(await page.innerText("#details"), /Launched \d+/);
});

test("a kernel can be found, opened, picked and traced to its launcher by keyboard", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(TRAIN)}?names=2`, {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await press(page, "T", "T");
  await openPane(page, "Kernels");
  await page.getByLabel("Find kernels to filter by").fill("softmaxfor");
  await page.locator("#picker mark", { hasText: "SoftMaxFor" }).waitFor();
  await press(page, "Tab", "Space");
  assert.match(await page.innerText(".head"), /Name \(1\)/);
  await press(page, "g", "Enter");
  assert.match(await page.innerText("#details table"), /16384×1×1/);
  await linkRestores(server, page);
  await press(page, "6", "g", ".", "y");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^void at::native::.*cunn_SoftMaxForward/);
  assert.match(await page.innerText("#details"), /no mangled form/);
  await press(page, ".", "Enter", "g", "ArrowDown");
  assert.match(await page.innerText("#tooltip"), /aten::_log_softmax/);
});

test("the keyboard leads from device time to a source line, and from that to its kernel", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(TRAIN)}?tab=functions`);
  await page.getByRole("button", { name: /source lines/ }).press("Enter");
  await page.locator("#row-0", { hasText: /^forward:\d+.*train\.py/ }).waitFor();
  await press(page, "g", "Enter");
  const [, name, , total] = /(forward:\d+).*?([\d.]+ ms).*?([\d.]+ ms)/s.exec(await page.innerText("#row-0"));
  assert.match(await page.innerText("#details"), new RegExp(`${name}.*Total\\s+${total}.*Kernels.*nvjet`, "s"));
  await linkRestores(server, page);
  await press(page, "g", ".", "Enter");
  assert.match(await page.innerText("#total"), new RegExp(`: ${total} of 11.4 ms`));
  assert.match(await page.innerText("#filters"), new RegExp(`^Only stacks through ${name}\\s+×$`));
  await press(page, "ArrowDown", "ArrowDown", "6", ".");
  assert.ok(await page.isVisible("text=Copy name"));
  assert.equal(await page.getAttribute(".current", "aria-selected"), "true");
});

test("the source lines say what they leave out, and lead to it and to their modules", async (t) => {
  const server = await start(t);
  const event = (cat, name, tid, ts, dur, args) => ({ ph: "X", cat, name, pid: 1, tid, ts, dur, args });
  const launch = (name, correlation, ts, dur, call = "cudaLaunchKernel") => [
    event("cuda_runtime", call, 1, ts, 1, { correlation }),
    event("kernel", name, 7, 100 * correlation, dur, { correlation, device: 0, stream: 7 }),
  ];
  const traceEvents = [
    event("python_function", "nn.Module: Block_0", 1, 0, 30),
    event("python_function", "model.py(10): forward", 1, 1, 28),
    event("python_function", "site-packages/kit.py(20): helper", 1, 10, 10),
    ...launch("own", 1, 2, 15),
    ...launch("void helped<int>(int*)", 2, 11, 5, "cudaGraphLaunch"),
    ...launch("sourceless", 3, 50, 80),
  ];
  const page = await server.open(`/p/${await server.upload(JSON.stringify({ schemaVersion: 1, traceEvents }))}`, {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await press(page, "k", "Enter");
  assert.match(await page.innerText("#row-0"), /^forward:10.*15\.0 µs.*20\.0 µs/s);
  assert.match(await page.innerText("#details"), /Kernels in total\s+15\.0 µs\s+own\s+5\.00 µs\s+helped/);
  assert.match(await page.innerText(".left-out"), /of the 20\.0 µs with a source line\. Another 80\.0 µs has none/);
  assert.match(await page.innerText(".hint"), /5\.0% of device time is in graphs/);
  await press(page, "m");
  assert.match(await page.innerText("#row-0"), /^forward:10.*20\.0 µs.*20\.0 µs/s);
  await page.getByRole("button", { name: "Show their lines" }).press("Enter");
  await page.locator("#row-1", { hasText: "helper:20" }).waitFor();
  await press(page, "Enter");
  await page.getByRole("button", { name: "Show callers and callees" }).press("Enter");
  await settled(page);
  await press(page, "ArrowUp");
  assert.match(await page.innerText("#tooltip"), /^nn\.Module: Block_0/);
  await press(page, "k");
  await page.getByRole("button", { name: "Show those kernels" }).click();
  await page.locator(".head", { hasText: "Name (1)" }).waitFor();
  assert.match(await page.innerText("#row-0"), /^sourceless/);
  await press(page, "k", "ArrowDown", ".", "Enter", "6", "y");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "void helped<int>(int*)");
  assert.match(await page.innerText("#toast"), /^Copied\. The recorder saved this name demangled/);
});

test("the focus goes to the table when its control goes away", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;hot 30\nmain;cold 1");
  const page = await server.open(`/p/${id}?tab=functions&filter=frame:name:not_equal:cold`);
  await press(page, "g", "Enter");
  for (const name of ["Close the details", "Remove the filter"]) {
    await page.getByRole("button", { name }).press("Enter");
    assert.equal(await page.evaluate(() => document.activeElement.role), "grid", name);
  }
});

test("names too long for a table keep in sight the part in which they differ", async (t) => {
  const server = await start(t);
  const name = (tile) => `gemm_${"layout_".repeat(30)}${tile}${"_tuning".repeat(30)}`;
  const id = await server.upload(`${name("MT256x32")} 2\n${name("MT64x128")} 1`);
  for (const width of [1440, 390]) {
    const page = await server.open(`/p/${id}?tab=functions`, { viewport: { width, height: 800 } });
    const cell = await page.locator("#row-1 > :first-child").boundingBox();
    const tile = await page.locator("#row-1 span", { hasText: "MT64x128" }).boundingBox();
    assert.ok(tile.x > cell.x + 40 && tile.x + tile.width < cell.x + cell.width);
  }
});

test("Show in graph zooms to a function with weight of its own, and marks one without", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("main;hot 30")}?tab=functions`);
  await press(page, "g", ".", "Enter");
  assert.match(await page.innerText(".caption"), /^All\s+›\s+hot$/);
  await press(page, "t", "t", "g", "ArrowDown", ".", "Enter");
  assert.match(await page.innerText("#details"), /Name\s+main/);
  assert.equal(await page.isChecked("[data-flag=invert]"), false);
});

test("a search leads to its widest match, which stays in sight when its details open", async (t) => {
  const server = await start(t);
  const deep = Array.from({ length: 60 }, (_, at) => `f${at}`).join(";");
  const page = await server.open(`/p/${await server.upload(`${deep};needle 30\nneedles 10`)}`);
  await page.keyboard.press("/");
  await page.keyboard.type("needle");
  await press(page, "Enter");
  assert.match(await page.innerText("#tooltip"), /^needle\b/);
  await press(page, "n");
  assert.match(await page.innerText("#tooltip"), /^needles/);
  await press(page, "n", "Enter");
  assert.ok(await page.$eval(".surface", (box) => box.scrollTop + box.clientHeight >= 62 * 20));
});

test("a comparison is chosen, filtered and read by keyboard", async (t) => {
  const server = await start(t);
  await server.upload("recorded/py-spy-before.folded.gz", "before");
  const page = await server.open(`/p/${await server.upload("recorded/py-spy-after.folded.gz")}`);
  await press(page, "c", "Tab", "Enter", "m", "t", "t");
  assert.match(await page.innerText("#comparison"), /Compared with before/);
  assert.match(await page.innerText("#row-0"), /^cheapest/);
  await linkRestores(server, page);
});

test("labels choose and group samples", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload(TRAIN)}?metric=host_time`);
  await openPane(page, "Labels");
  await page.getByLabel("Group the graph by thread").check();
  await page.getByLabel(/pt_autograd/).check();
  await settled(page);
  await press(page, "g", "ArrowDown");
  assert.match(await page.innerText("#tooltip"), /pt_autograd/);
});

test("the timeline shows a call's arguments, markers and counters, and Functions counts calls", async (t) => {
  const server = await start(t);
  const event = (ph, name, ts, rest) => ({ ph, name, pid: 1, tid: 1, ts, ...rest });
  const traceEvents = [
    event("X", "read", 0, { dur: 50, args: { path: "<b>a.txt" } }),
    event("X", "read", 50, { dur: 50, args: { path: "b.txt" } }),
    event("C", "queue", 0, { args: { value: 12 } }),
    event("b", "fetch", 60, { id: 1, args: { url: "/x" } }),
    event("e", "fetch", 90, { id: 1 }),
  ];
  const page = await server.open(`/p/${await server.upload(JSON.stringify({ traceEvents }, null, 1))}?tab=timeline`);
  const { x, y } = await page.locator("#panel canvas").boundingBox();
  await page.mouse.move(x + 300, y + 55);
  assert.match(await page.innerText("#tooltip"), /^queue.*Value\s+12/s);
  await press(page, "g", "ArrowDown");
  assert.match(await page.innerText("#details"), /Duration\s+50\.0 µs\s+path\s+<b>a\.txt/);
  await press(page, "ArrowRight");
  assert.match(await page.innerText("#details"), /path\s+b\.txt/);
  await press(page, "ArrowDown");
  assert.match(await page.innerText(".marker-details"), /fetch\s+Duration\s+30\.0 µs\s+url\s+\/x/);
  await linkRestores(server, page);
  await press(page, "T", "T");
  assert.match(await page.innerText("#row-0"), /^read.*\s2$/s);
});
