// An exported HTML file gives the server's figures, and needs nothing else.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { clickFrame, exported, fixture, openTab, picture, press, settled, start } from "./harness.js";

const askFile = (page, route) =>
  page.evaluate(async (path) => (await import("common/api.js")).get(path), `/profiles/file/${route}`);

/** Scaling a base leaves rounding errors. */
const figures = (...values) => values.map((value) => Number(value?.toPrecision(10))).join(" ");
const label = ({ name, file, binary }) => [name, file, binary].join("|");

const tableOf = ({ rows }) =>
  rows.map((row) => `${label(row)} ${figures(row.self, row.total, row.base_self, row.base_total)}`).sort();

function graphOf({ frames, nodes, matched, total, base_matched: baseMatched, search }) {
  const paths = [];
  const lines = nodes.parent.map((parent, node) => {
    paths[node] = `${paths[parent] ?? ""};${frames[nodes.frame[node]].name.slice(0, 60)}`;
    return `${paths[node]} ${figures(nodes.total[node], nodes.self[node], nodes.base_total?.[node])}`;
  });
  return [figures(total, matched, baseMatched, search?.total), ...lines.sort()];
}

/** `fixed` is the view that was exported, and `live` what the reader then chooses. */
async function assertAgrees(app, page, id, fixed, live) {
  const fromServer = (route) => app.api("GET", `profiles/${id}/${route}&${fixed}`);
  const [graph, table] = [`flamegraph?min_width=0&${live}`, `top?limit=0&${live.replace("search=", "q=")}`];
  assert.deepEqual(graphOf(await askFile(page, graph)), graphOf(await fromServer(graph)), `${fixed} ${live}`);
  assert.deepEqual(tableOf(await askFile(page, table)), tableOf(await fromServer(table)), `${fixed} ${live}`);
}

const contentsOf = (html) => String(gunzipSync(Buffer.from(/id="contents"[^>]*>([^<]*)/.exec(html)[1], "base64")));

test("each example's file is under 1 MB, and has the server's figures under presets, names and metrics", async (t) => {
  const app = await start(t);
  const { presets } = await app.api("GET", "presets");
  for (const example of readdirSync(fixture("examples"))) {
    const id = await app.upload(`examples/${example}`);
    const file = await app.exportHtml(id);
    assert.ok(statSync(file).size < 1e6, example);
    const page = await app.open(file.href, { offline: true });
    const { metrics } = await app.api("GET", `profiles/${id}`);
    for (const live of [
      ...["1", "3", "4", "5", "raw"].map((level) => `names=${level}`),
      ...metrics.map(({ name }) => `metric=${name}&preset=only_my_code&collapse=true`),
      presets.map(({ key }) => `preset=${key}`).join("&"),
      "invert=true&preset=hide_python_internals&preset=hide_copies",
      "search=Add&preset=hide_libc",
      "by=file",
    ])
      await assertAgrees(app, page, id, "", live);
  }
});

test("a file keeps a comparison, a range, groups, lines and numbered siblings as they were exported", async (t) => {
  const app = await start(t);
  const [before, after] = await Promise.all(
    ["before", "after"].map((run) => app.upload(`recorded/py-spy-${run}.folded.gz`)),
  );
  const job = await app.upload("examples/synthetic-job.tar.gz");
  for (const [id, fixed] of [
    [after, `base=${before}`],
    [after, `base=${before}&normalize=true&lines=true`],
    [job, "group=rank&from=20000000&to=90000000"],
    [job, "label=rank=1&merge_numbered=true&shapes=true"],
  ]) {
    const page = await app.open((await app.exportHtml(id, fixed)).href);
    for (const live of ["names=1&search=_0", "invert=true&preset=only_my_code"])
      await assertAgrees(app, page, id, fixed, live);
  }
});

test("a file opens on the exported view, draws what the page draws, and can be explored", async (t) => {
  const app = await start(t);
  const evil = `</script><img src=x onerror="window.hit=1">`;
  const id = await app.upload(`main;work<int>;free (libc.so.6) 7\nmain;work<char>;${evil} 20\nmain;idle 3`, evil);
  const page = await app.open(`/p/${id}?preset=hide_libc&filter=frame:name:not_equal:idle&names=1`);
  await clickFrame(page, 2);
  const file = await app.open((await app.exportHtml(id, new URL(page.url()).search.slice(1))).href, { offline: true });
  const canvas = (page) =>
    page.$eval("#panel canvas", (canvas) => canvas.getContext("2d").getImageData(0, 0, 900, 90).data.join());
  await Promise.all([picture(page), picture(file)]);
  assert.ok((await canvas(file)) === (await canvas(page)));
  assert.match(await file.innerText("#details"), /Sum of\s+2 symbols/);

  await file.getByRole("switch", { name: /Hide.*idle/ }).click();
  await file.getByRole("switch", { name: /libc/ }).click();
  await press(file, "Escape", "Escape", "2", "/", ..."FREE", "Enter");
  assert.equal(await file.innerText("#found"), "23.3%");
  await file.fill("#search", "");
  await openTab(file, "Functions");
  assert.match(await file.innerText("#panel .rows"), /onerror.*\s+20\s+66\.7%.*free.*idle/s);
  assert.equal(await file.evaluate(() => window.hit ?? document.querySelector("img[src=x]")), null);
  await file.goBack();
  await settled(file);
  assert.equal(await file.getAttribute("#panel", "aria-label"), "Flame graph");
});

test("hidden frames are in a file unless its maker leaves them out", async (t) => {
  const app = await start(t);
  const id = await app.upload(
    "main;secret<int>;work 7\nmain;private<int>;epoll_wait (libc.so.6) 20\nmain;read (libc.so.6) 1",
  );
  const view = "filter=frame:name:not_equal:secret&filter=stack:name:not_equal:private&preset=hide_libc";
  const page = await app.open(`/p/${id}?${view}&search=secret`);
  const download = async (omitsHidden) => {
    await page.click("#export");
    await page.click("text=One HTML file");
    await page.getByLabel("Leave out what is hidden now").setChecked(omitsHidden);
    const [saved] = await Promise.all([page.waitForEvent("download"), page.click("#html-dialog .primary")]);
    const html = readFileSync(await saved.path(), "utf8");
    return /data-boot="[^"]*"/.exec(html)[0] + contentsOf(html);
  };
  assert.match(await download(false), /secret<int>.*epoll_wait/s);
  assert.doesNotMatch(await download(true), /secret|private|epoll_wait|"read"/);
  await assertAgrees(app, await app.open((await app.exportHtml(id, `${view}&omit_hidden=true`)).href), id, view, "");
  assert.equal(await exported(page, "Folded stacks"), "main 1\nmain;work 7\n");
});

test("a large profile's file is thinned and says so, and its frames keep their totals", async (t) => {
  const app = await start(t);
  const stacks = Array.from(
    { length: 40_000 },
    (_, at) => `main;part${at % 200};leaf${Math.floor(at / 200)} ${1 + (at % 7)}`,
  );
  const id = await app.upload(stacks.join("\n"));
  const page = await app.open((await app.exportHtml(id)).href);
  assert.match(await page.innerText("#notices"), /thinned/);
  const isExact = (line) => !line.includes("(narrow frames)");
  const ofServer = new Set(graphOf(await app.api("GET", `profiles/${id}/flamegraph?min_width=0`)));
  const ofFile = graphOf(await askFile(page, "flamegraph?min_width=0")).filter(isExact);
  assert.ok(ofFile.length > 30_000 && ofFile.length < ofServer.size && ofFile.every((line) => ofServer.has(line)));
});

test("a file works in a notebook's sandboxed frame, and a link's compact form in another site's", async (t) => {
  const app = await start(t);
  const id = await app.upload("main;work 30\nmain;free (libc.so.6) 10", 'a "b" [c]');
  const page = await app.open(`/p/${id}?preset=hide_libc`);
  await page.click("#share");
  await page.click("#create-link");
  await page.locator("#snippets").waitFor();
  const [markdown, iframe] = await Promise.all(["#link-markdown", "#link-iframe"].map((box) => page.inputValue(box)));
  const [, address] = /^\[!\[a "b" \\\[c\\\]\]\((.*)\)\]\(.*\)$/.exec(markdown);
  assert.doesNotMatch(await (await fetch(address)).text(), /<title>free/);

  const html = readFileSync(await app.exportHtml(id, "preset=hide_libc"), "utf8");
  const notebook = `<iframe srcdoc="${html.replace(/[&"]/g, (sign) => `&#${sign.charCodeAt(0)};`)}" sandbox="allow-scripts" width="100%" height="560"></iframe>`;
  app.run("token", "create", "team");
  for (const markup of [notebook, iframe]) {
    const host = await app.open(app.saveFile(markup).href);
    const frame = host.frameLocator("iframe");
    await frame.getByRole("tab", { name: "Functions" }).click();
    await frame.getByText("Name (2)").waitFor();
    assert.equal(await frame.locator("#share, #export, #compare, #save-preset").count(), 0);
  }
});
