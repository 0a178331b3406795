import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, dropFiles, dropFixtures, fixture, openTab, settled, shareLink, signIn, start } from "./harness.js";

const markedLine = (page) => page.locator(".source [aria-current]");

test("a dropped perf.data leads to its hot line, which a link shows only if its maker says so", async (t) => {
  const app = await start(t);
  const page = await app.open("/");
  await dropFixtures(page, "recorded/spin-dwarf.data.gz");
  await page.getByText("Symbols are missing for spin (76% self, 100% total)").waitFor();
  assert.equal(await page.getByRole("tab", { name: "Source" }).count(), 0);

  await dropFixtures(page, "binaries/spin-fp");
  await page.getByText("is not used, since").waitFor();
  await dropFixtures(page, "binaries/spin", "binaries/spin.debug");
  await openTab(page, "Source");
  assert.equal(await page.locator("#notices li").count(), 0);
  assert.match(await markedLine(page).innerText(), /68\.3%\s+10\s*$/);

  await dropFixtures(page, "recipes/spin.c");
  await markedLine(page).locator(".keyword").first().waitFor();
  assert.match(await markedLine(page).innerText(), /68\.3%\s+10\s+for \(unsigned long round = 0/);

  const withoutSource = await shareLink(page);
  assert.equal(await page.locator("#share-source").count(), 0);
  await signIn(app, page);
  await page.$eval("#share-source", (box) => (box.checked = true));
  const withSource = await shareLink(page);
  assert.match(await (await app.open(withoutSource)).innerText("#panel"), /shows the figures, but not the source/);
  assert.match(await markedLine(await app.open(withSource)).innerText(), /unsigned long round/);
});

test("source comes from a file or a folder, the hottest line is in sight, and source stays text", async (t) => {
  const app = await start(t);
  const id = await app.upload("main (/srv/app/db/util.py:900) 9\nother (/srv/app/web/util.py:1) 1\n");
  const page = await app.open(`/p/${id}?tab=functions`);
  await page.click("#panel .rows > *");
  await choose(page, "Show source");
  await dropFiles(page, { "util.py": `${"pass\n".repeat(899)}main("<img src=x>")\n${"pass\n".repeat(900)}` });
  await markedLine(page).getByText("<img src=x>").waitFor();
  const [line, box] = [await markedLine(page).boundingBox(), await page.locator(".source").boundingBox()];
  assert.ok(line.y > box.y && line.y < box.y + box.height);
  assert.equal(await page.locator("#panel img").count(), 0);

  await app.api("PUT", `profiles/${id}/sources?path=/srv/app/web/util.py`, "other()");
  const attached = async () => (await app.api("GET", `profiles/${id}/sources`)).sources.map(({ path }) => path);
  await choose(page, "Remove the source");
  assert.equal((await attached()).length, 2);
  page.once("dialog", (question) => question.accept());
  await choose(page, "Remove the source");
  await page.getByText("The source file is removed.").waitFor();
  assert.deepEqual(await attached(), ["/srv/app/web/util.py"]);
  const chooser = page.waitForEvent("filechooser");
  await choose(page, "Choose a folder");
  await (await chooser).setFiles(fixture("recipes"));
  await page.getByText("The profile has lines in none of these files").waitFor();

  const shop = await app.open(`/p/${await app.upload("recorded/py-spy-after.folded.gz")}?tab=source`);
  const [folder] = await Promise.all([shop.waitForEvent("filechooser"), choose(shop, "Choose a folder")]);
  await folder.setFiles(fixture("recipes"));
  await shop.getByText("Attached recipes/shop.py").waitFor();
  await settled(shop);
  assert.match(await markedLine(shop).innerText(), /sort/);
});

test("a profile that is dropped together with a source file is uploaded", async (t) => {
  const app = await start(t);
  const page = await app.open(`/p/${await app.upload("main (/srv/app.py:1) 9\n")}?tab=source`);
  await dropFiles(page, { "app.py": "main()\n", "next.folded": "main (/srv/app.py:1) 5\n" });
  await page.getByRole("button", { name: "Use as the base" }).waitFor();
  assert.equal((await app.api("GET", "profiles")).profiles[0].name, "next.folded");
  assert.match(await markedLine(page).innerText(), /main\(\)/);
});

test("deleting a binary asks first, and names every file that goes", async (t) => {
  const app = await start(t);
  const page = await app.open("/");
  await dropFixtures(page, "binaries/spin", "binaries/spin.debug");
  await page.locator("#symbols li").nth(1).waitFor({ state: "attached" });
  const remove = () => page.locator("#symbols li button").first().dispatchEvent("click");
  await remove();
  assert.equal((await app.api("GET", "symbols")).symbols.length, 2);
  const question = page.waitForEvent("dialog");
  const removal = remove();
  assert.match((await question).message(), /“spin.debug” and “spin”/);
  await (await question).accept();
  await removal;
  await page.locator("#symbols").waitFor({ state: "hidden" });
});

test("a line opens into its instructions", async (t) => {
  const app = await start(t);
  const page = await app.open(`/p/${await app.upload("recorded/spin-dwarf.data.gz")}?metric=samples`);
  await dropFixtures(page, "binaries/spin", "binaries/spin.debug");
  await openTab(page, "Source");
  await choose(page, "Instructions of line 10");
  assert.match(await page.innerText(".source"), /68\.3%\s+13d3\s+add\s[^]*↑ back to line 5/);
});

test("a dropped source map gives a bundle its names and its source", async (t) => {
  const app = await start(t);
  const id = await app.upload("recorded/cart-minified.cpuprofile.gz");
  const page = await app.open(`/p/${id}?names=2`);
  await dropFixtures(page, "bundles/cart.js.map");
  await page.waitForURL((url) => !url.pathname.includes(id));
  await openTab(page, "Source");
  assert.match(await markedLine(page).innerText(), /function checksum/);
});
