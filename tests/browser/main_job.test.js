import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fixture, picture, press, settled, shareLink, spot, start } from "./harness.js";

test("a recording is uploaded, filtered, zoomed and shared, and the link shows the same graph", async (t) => {
  const server = await start(t);
  const page = await server.open("/");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#choose")]);
  await chooser.setFiles(fixture("examples/python-perf.txt.gz"));
  await page.getByRole("switch", { name: /Python internals hides/, checked: true }).waitFor();
  const seen = [await picture(page)];
  for (const step of [
    () => page.getByRole("switch", { name: /libc/ }).click(),
    async () => {
      await page.click("#names-button");
      await page.getByRole("radio", { name: /^Shortest/ }).click();
      await press(page, "Escape");
    },
    async () => page.mouse.click(...(await spot(page, 3))),
    () => press(page, "/", ..."sort"),
  ]) {
    await step();
    seen.push(await picture(page));
  }
  assert.equal(new Set(seen).size, seen.length, "every step changes the graph");
  assert.match(await page.innerText("nav"), /main\s*›\s*score\s*›\s*cheapest/);
  const reader = await server.open(await shareLink(page));
  assert.ok((await picture(reader)) === seen.at(-1));
  assert.ok(await page.locator("#loopback").evaluate((note) => !note.hidden));
  await page.goBack();
  await page.goBack();
  assert.ok((await picture(page)) === seen.at(-3));
});

test("a frame, profile or tag named like a script stays text", async (t) => {
  const server = await start(t);
  const evil = `<script>window.hit=1</script><img src=x onerror="window.hit=1">`;
  const id = await server.upload(`${evil};work 30`, evil);
  await fetch(`${server.url}/api/v1/profiles/${id}`, {
    method: "PATCH",
    body: JSON.stringify({ tags: { note: evil } }),
  });
  const page = await server.open("/", { bypassCSP: true });
  const isText = async (selector) => {
    await page.locator(selector).filter({ hasText: evil }).first().waitFor();
    assert.equal(await page.evaluate(() => window.hit ?? document.querySelector("img[src=x]")), null);
  };
  await isText("#list .tag");
  await page.click("#list .name a");
  await isText("h1");
  await settled(page);
  await page.mouse.click(...(await spot(page, 1)));
  await isText("#details");
  await page.mouse.move(...(await spot(page, 1, 0.5)));
  await isText("#tooltip");
  await page.click("text=Keep only stacks through here");
  await isText("#filters");
  await page.getByRole("tab", { name: "Functions" }).click();
  await isText("[role=gridcell]");
});

test("the right-click menu makes a filter, which can be edited and saved for the team", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;log;write (libc.so.6) 20\nmain;work 10");
  const page = await server.open(`/p/${id}`);
  await page.mouse.click(...(await spot(page, 3)), { button: "right" });
  await page.click("text=Hide this library");
  await page.click("#filters .grow");
  await page.selectOption("[name=match]", "matches");
  await page.fill("[name=value]", "(");
  await page.keyboard.press("Enter");
  await page.locator("#filter-dialog .problem", { hasText: "regular expression" }).waitFor();
  await page.fill("[name=value]", "^libc");
  await page.keyboard.press("Enter");
  await page.waitForURL(/filter=frame:binary:not_matches/);
  await page.click("#save-preset");
  await page.fill("#preset-dialog [name=name]", "Our noise");
  await page.keyboard.press("Enter");
  await page.waitForURL(/\?preset=our_noise$/);
  await (await server.open(`/p/${id}`)).getByRole("switch", { name: /Our noise hides 25% of frames/ }).waitFor();
});

test("a slow reply never overwrites a newer one, and a failure keeps the old graph", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("examples/synthetic-cuda.folded")}?names=1`);
  const atLevelOne = await picture(page);
  const held = [];
  await page.route(/flamegraph.*names=raw/, (route) => held.push(route));
  await page.keyboard.press("6");
  await press(page, "1");
  await Promise.allSettled(held.map((route) => route.continue()));
  assert.ok((await picture(page)) === atLevelOne);
  await page.route(/flamegraph/, (route) => route.abort());
  await press(page, "5");
  assert.match(await page.innerText("#notices"), /cannot be reached/);
  await page.mouse.move(...(await spot(page, 1)));
  assert.match(await page.innerText("#tooltip"), /^7 frames without a branch/);
  await page.unrouteAll();
  await page.click("text=Try again");
  assert.ok((await picture(page)) !== atLevelOne);
});

test("the home page shows refusals, follows uploads live, and compares and merges", async (t) => {
  const server = await start(t);
  const page = await server.open("/");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#choose")]);
  await chooser.setFiles(fixture("recipes/primes.c"));
  await page.locator("#uploads li", { hasText: /primes\.c.*no profile/s }).waitFor();
  const ids = [await server.upload("a;b 30", "before"), await server.upload("a;b 50", "after")];
  const tickBoth = async () => {
    for (const name of ["after", "before"]) await page.getByLabel(`Select ${name}`, { exact: true }).check();
  };
  await tickBoth();
  await page.click("#compare");
  await page.waitForURL(`**/p/${ids[1]}?base=${ids[0]}`);
  await page.click("text=Swap");
  await page.waitForURL(`**/p/${ids[0]}?base=${ids[1]}`);
  await page.goto(server.url);
  await tickBoth();
  await page.click("#merge");
  await page.locator("#total", { hasText: "Samples: 80" }).waitFor();
  await page.click("#about");
  await page.click("text=Rename, tag or delete");
  page.on("dialog", (dialog) => dialog.accept());
  await page.click("#edit-dialog [name=remove]");
  await page.waitForURL(`${server.url}/`);
  assert.equal(await page.locator("#list tbody tr").count(), 2);
});

test("on a closed server a link's reader can explore and export, and others sign in", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;work<int> 30");
  const token = server.run("token", "create", "team");
  const owner = await server.open(`/p/${id}?invert=true`);
  await owner.fill("[name=token]", token);
  await owner.keyboard.press("Enter");
  await owner.waitForURL(/\/p\/.*invert=true/);
  const link = await shareLink(owner);
  const reader = await server.open(link);
  await press(reader, "1", "e");
  assert.equal(reader.url(), `${link}?invert=true&names=1`);
  const [download] = await Promise.all([reader.waitForEvent("download"), reader.click("text=Folded stacks")]);
  assert.equal(readFileSync(await download.path(), "utf8"), "work;main 30\n");
  await owner.click("#share");
  await owner.getByRole("button", { name: "Revoke" }).click();
  await owner.locator("#copied", { hasText: "revoked" }).waitFor();
  assert.equal((await reader.reload()).status(), 410);
});

test("without JavaScript the page has a picture and a form", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("main;free (libc.so.6) 30")}`, { javaScriptEnabled: false });
  await page.getByLabel("libc", { exact: true }).check();
  const [picture] = await Promise.all([
    page.waitForResponse(/export.*hide_libc/),
    page.getByRole("button", { name: "Show" }).click(),
  ]);
  assert.match(await picture.text(), /<title>main \(30 samples/);
  assert.doesNotMatch(await picture.text(), /<title>free/);
});
