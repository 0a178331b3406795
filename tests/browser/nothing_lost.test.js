// What a user did is kept, or they are told why not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, clickFrame, dropFiles, openTab, press, settled, spot, start } from "./harness.js";

const RULES = { name: "Ours", filters: ["frame:name:not_equal:log"] };

test("opening the first file of a batch lets the others go on", async (t) => {
  const server = await start(t);
  const page = await server.open("/");
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(/profiles\?.*name=second/, (route) => released.then(() => route.continue()));
  await dropFiles(page, { first: "a 1", second: "b 2", third: "c 3" });
  const [tab] = await Promise.all([page.context().waitForEvent("page"), page.click("#uploads a")]);
  await tab.locator("h1", { hasText: "first" }).waitFor();
  release();
  await page.locator("#uploads li:nth-child(3) a").waitFor();
  assert.equal((await server.api("GET", "profiles")).profiles.length, 3);
});

test("an upload shows each stage of its import", async (t) => {
  const server = await start(t);
  const page = await server.open("/");
  let [state, release] = [{ stage: "waiting", received: 10, read: 0 }];
  const released = new Promise((resolve) => (release = resolve));
  // The request is held back below, so the browser would never say that the file is sent.
  await page.evaluate(() => {
    const send = XMLHttpRequest.prototype.send;
    XMLHttpRequest.prototype.send = function (body) {
      send.call(this, body);
      this.upload.dispatchEvent(new ProgressEvent("load"));
    };
  });
  await page.route(/profiles\?name=/, (route) => released.then(() => route.continue()));
  await page.route(/uploads\/[0-9a-f]{32}$/, (route) => route.fulfill({ json: state }));
  await dropFiles(page, { large: "main;a 100" });
  await page.getByText("Waiting for other imports").waitFor();
  state = { stage: "reading", received: 10, read: 4 };
  await page.getByText("Reading 40%").waitFor();
  assert.equal(await page.locator("#uploads progress").evaluate(({ value }) => value), 0.4);
  state = { stage: "building", received: 10, read: 10 };
  await page.getByText("Building the profile").waitFor();
  release();
  await page.waitForURL(/\/p\//);
});

test("the Edit dialog keeps what someone else saved meanwhile, and refuses a repeated tag", async (t) => {
  const server = await start(t);
  const id = await server.upload("a 1");
  const page = await server.open("/");
  await page.getByRole("button", { name: "Edit test" }).click();
  await page.fill("#edit-dialog [name=tags]", "host=a\nhost=b");
  await choose(page, "Save");
  assert.match(await page.innerText("#edit-dialog .problem"), /“host” is given twice/);
  await server.api("PATCH", `profiles/${id}`, { name: "theirs", tags: { branch: "main" } });
  await page.fill("#edit-dialog [name=tags]", "host=a");
  await choose(page, "Save");
  await page.getByText(/Someone else has saved this profile/).waitFor();
  await choose(page, "Save");
  await page.locator("#edit-dialog").waitFor({ state: "hidden" });
  const { name, tags } = await server.api("GET", `profiles/${id}`);
  assert.deepEqual({ name, tags }, { name: "theirs", tags: { branch: "main", host: "a" } });
});

test("a team preset is saved once, under a name of its own, and not over someone else's change", async (t) => {
  const server = await start(t);
  const teamPresets = async () => (await server.api("GET", "presets")).presets.filter((preset) => !preset.built_in);
  const page = await server.open(`/p/${await server.upload("main;log 30")}?filter=frame:name:not_equal:log`);
  await page.click("#save-preset");
  await page.fill("#preset-dialog [name=name]", "LIBC");
  await choose(page, "Save for everyone");
  await page.getByText("A built-in preset is called “libc”").waitFor();
  await page.fill("#preset-dialog [name=name]", "Ours");
  await page.getByRole("button", { name: "Save for everyone" }).dblclick();
  await page.waitForURL(/preset=ours$/);
  await settled(page);
  assert.equal((await teamPresets()).length, 1);
  assert.equal(await page.evaluate(() => document.activeElement.name), "ours");

  await choose(page, "Rules of Ours");
  await server.api("PUT", "presets/ours", { ...RULES, filters: ["frame:name:not_equal:theirs"] });
  await choose(page, "Save for everyone");
  await page.getByText(/Someone else has saved this preset.*not_equal:theirs/).waitFor();
  assert.deepEqual((await teamPresets())[0].filters, ["frame:name:not_equal:theirs"]);
});

test("a dialog's message has neither a parser's words nor backticks", async (t) => {
  const server = await start(t);
  await server.api("PUT", "presets/ours", RULES);
  const page = await server.open(`/p/${await server.upload("main;log 30")}`);
  await choose(page, "Rules of Ours");
  for (const rule of ['["frame:', "nonsense", "frame:name:matches:(", "[1]"]) {
    await page.fill("#preset-dialog textarea", rule);
    await choose(page, "Save for everyone");
    await page.locator("#preset-dialog .problem", { hasText: /^Rule 1|regular expression/ }).waitFor();
    assert.doesNotMatch(await page.innerText("#preset-dialog .problem"), /`|JSON|at line|column|\^/, rule);
  }
});

test("Back to a deleted preset shows the view without it", async (t) => {
  const server = await start(t);
  await server.api("PUT", "presets/ours", RULES);
  const page = await server.open(`/p/${await server.upload("main;log 30")}?preset=ours`);
  page.on("dialog", (dialog) => dialog.accept());
  await choose(page, "Rules of Ours");
  await choose(page, "Delete");
  await page.waitForURL((url) => !url.searchParams.has("preset"));
  await page.goBack();
  await page.locator("#toast", { hasText: "has been deleted" }).waitFor();
  await openTab(page, "Functions");
  assert.match(await page.innerText("#row-0"), /^log/);
  assert.doesNotMatch(await page.innerText("#notices"), /preset/);
});

test("a file dropped on a profile can be opened, or be the base", async (t) => {
  const server = await start(t);
  const id = await server.upload("main;work 30");
  const page = await server.open(`/p/${id}`);
  await dropFiles(page, { earlier: "main;work 20" });
  await choose(page, "Use as the base");
  await page.locator("#comparison", { hasText: "earlier" }).waitFor();
  await dropFiles(page, { later: "main;work 40" });
  await page.getByRole("link", { name: "Open" }).click();
  await page.locator("h1", { hasText: "later" }).waitFor();
  assert.equal(new URL(page.url()).search, "");
});

test("the home search and Export say why they fail", async (t) => {
  const server = await start(t);
  const [kept, deleted] = [await server.upload("a 30"), await server.upload("b 30")];
  const [home, profile, gone] = [
    await server.open("/"),
    await server.open(`/p/${kept}`),
    await server.open(`/p/${deleted}`),
  ];
  async function exportFails(page, item, reason) {
    await page.click("#export");
    await page.click(`#menu >> text=${item}`);
    await page.locator("#toast", { hasText: reason }).waitFor();
  }
  async function bothFail(reason) {
    await home.locator("[name=q]").pressSequentially("x");
    await home.locator("#list-problem", { hasText: reason }).waitFor();
    await exportFails(profile, "SVG picture", reason);
  }
  await server.api("DELETE", `profiles/${deleted}`);
  await exportFails(gone, "The original file", /deleted/);
  for (const page of [home, profile]) await page.context().setOffline(true);
  await bothFail(/cannot be reached/);
  for (const page of [home, profile]) await page.context().setOffline(false);
  server.run("token", "create", "team");
  await bothFail(/sign/i);
});

test("Back closes the menu, and a reversed sort stays with its table", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("examples/pytorch-train.json.gz")}?names=2`);
  await press(page, "i");
  await clickFrame(page, 1, 0.05, { button: "right" });
  await page.goBack();
  await page.locator("#menu").waitFor({ state: "hidden" });
  await openTab(page, "Functions");
  await page.getByRole("button", { name: "Self" }).click();
  await page.waitForURL(/reverse=true/);
  await openTab(page, "Kernels");
  assert.equal(new URL(page.url()).search, "?tab=kernels");
});

test("on a phone, a tap outside the drawer only closes it", async (t) => {
  const server = await start(t);
  const page = await server.open(`/p/${await server.upload("main;work 30")}`, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
  });
  const outside = await spot(page, 2, 0.98);
  await choose(page, "Filters");
  await page.touchscreen.tap(...outside);
  await settled(page);
  assert.deepEqual(
    [await page.getAttribute("#toggle-side", "aria-expanded"), new URL(page.url()).search],
    ["false", ""],
  );
});

test("pinned profiles can be listed", async (t) => {
  const server = await start(t);
  await server.upload("a 1", "loose");
  await server.api("PATCH", `profiles/${await server.upload("a 1", "kept")}`, { pinned: true });
  const page = await server.open("/");
  await page.getByLabel("Pinned only").check();
  await page.getByRole("link", { name: "loose" }).waitFor({ state: "detached" });
  assert.match(await page.innerText("#list"), /kept/);
});

test("the Kernels table fits 1280 pixels, also in a comparison", async (t) => {
  const server = await start(t);
  const id = await server.upload("examples/pytorch-train.json.gz");
  for (const view of ["", `&base=${id}`]) {
    const page = await server.open(`/p/${id}?tab=kernels${view}`, { viewport: { width: 1280, height: 720 } });
    assert.equal(await page.$eval(".table", (table) => table.scrollWidth - table.clientWidth), 0);
  }
});

test("a profile that is dropped with samply's symbol file opens with its names", async (t) => {
  const server = await start(t);
  const page = await server.open("/");
  const thread = {
    stringArray: ["0x10"],
    samples: { stack: [0] },
    stackTable: { frame: [0], prefix: [null] },
    frameTable: { func: [0], address: [16], lib: [0] },
    funcTable: { name: [0] },
  };
  const library = { debug_id: "", code_id: "AB", symbol_table: [{ symbol: 0 }], known_addresses: [[16, 0]] };
  await dropFiles(page, {
    "größe.syms.json": JSON.stringify({ string_table: ["crunch"], data: [library] }),
    "größe.json": JSON.stringify({ libs: [{ name: "app", codeId: "ab" }], threads: [thread] }),
  });
  await page.locator("h1", { hasText: "größe.json" }).waitFor();
  const { profiles } = await server.api("GET", "profiles");
  assert.equal(profiles.length, 1);
  assert.equal((await server.api("GET", `profiles/${profiles[0].id}/top`)).rows[0].name, "crunch");
});
