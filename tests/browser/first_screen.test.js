// The trunk, free zoom, numbered siblings, the name control and the call tree.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, clickFrame, exported, openTab, picture, press, settled, spot, start } from "./harness.js";

const TRUNK = "t1;t2;t3;t4;t5;t6;fork";
const LAYERS = `${TRUNK};layer_0;mul 30\n${TRUNK};layer_1;mul 20\n${TRUNK};layer_2;add 10\n${TRUNK};save 40`;

async function nameAt(page, depth, share) {
  await page.mouse.move(...(await spot(page, depth, share)));
  return page.innerText("#tooltip strong");
}

test("a trunk is one row until it is clicked or searched, and numbered siblings merge and hide as one", async (t) => {
  const app = await start(t);
  const page = await app.open(`/p/${await app.upload(LAYERS)}`);
  assert.match(await page.innerText(".heaviest"), /50\.0%\s+mul\s+40\.0%\s+save/);
  assert.deepEqual(
    [await nameAt(page, 1), await nameAt(page, 2)],
    ["6 frames without a branch. Click to show each.", "fork"],
  );
  await press(page, "g", "ArrowDown", "ArrowDown");
  assert.equal(await page.innerText("#panel .spoken"), "fork, 100");
  await clickFrame(page, 1);
  assert.equal(await nameAt(await app.open(page.url()), 2), "t2");
  await choose(page, "Fold the trunk");
  assert.equal(await nameAt(await app.open(`${page.url()}&search=t3`), 3), "t3");

  await page.getByRole("switch", { name: "Merge numbered siblings" }).click();
  await settled(page);
  assert.equal(await nameAt(page, 3, 0.55), "layer_*");
  await clickFrame(page, 3, 0.55, { button: "right" });
  await page.click("text=Hide this function");
  assert.equal(await exported(page, "Folded stacks"), `${TRUNK};mul 50\n${TRUNK};save 40\n${TRUNK};add 10\n`);
});

test("the wheel, a drag, a pinch, keys and the minimap move a window, which a link holds", async (t) => {
  const app = await start(t);
  const id = await app.upload("main;wide 99990\nmain;thin;a 6\nmain;thin;b 4");
  const page = await app.open(`/p/${id}`, { hasTouch: true });
  const window = async () => {
    await settled(page);
    return page.$eval(".minimap div", ({ style }) =>
      [style.left, style.width].map((share) => Math.round(parseFloat(share))),
    );
  };
  assert.ok(await page.isHidden(".minimap"));
  await press(page, "+", "]");
  assert.deepEqual(await window(), [38, 50]);
  await page.mouse.move(...(await spot(page, 1, 0.2)));
  await page.mouse.down();
  await page.mouse.move(...(await spot(page, 1, 0.6)), { steps: 2 });
  await page.mouse.up();
  assert.deepEqual(await window(), [18, 50]);
  assert.ok(await page.isHidden("#details"), "a drag is no click");
  await page.click(".minimap", { position: { x: 160, y: 10 } });
  assert.deepEqual(await window(), [50, 50]);

  const touches = await page.context().newCDPSession(page);
  for (const [type, shares] of [
    ["touchStart", [0.4, 0.6]],
    ["touchMove", [0.3, 0.7]],
    ["touchEnd", []],
  ]) {
    const points = await Promise.all(shares.map((share) => spot(page, 6, share)));
    await touches.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y], id) => ({ x, y, id })) });
  }
  assert.equal((await window())[1], 25);

  await press(page, "Escape");
  await page.mouse.move(...(await spot(page, 1, 0.5)));
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  assert.equal((await window())[1], 67);

  for (const key of "+]]]".repeat(12)) await page.keyboard.press(key);
  await page.waitForURL(/window=0\.9998\d*:1$/);
  await settled(page);
  assert.equal(await nameAt(page, 3, 0.95), "b");
  assert.ok((await picture(await app.open(page.url()))) === (await picture(page)));
});

test("the name control previews each level on one of the profile's names", async (t) => {
  const app = await start(t);
  const page = await app.open(`/p/${await app.upload("main 90\nmain;_Z4workISt6vectorIiSaIiEEEvT_ 10")}`);
  await choose(page, "Short names");
  const previews = await page.locator("#names code").allInnerTexts();
  assert.deepEqual(
    [previews[0], previews[1], previews[5]],
    ["work", "work<vector<…>>", "_Z4workISt6vectorIiSaIiEEEvT_"],
  );
  await press(page, "ArrowUp");
  assert.equal(await page.innerText("#names-button"), "Shortest names");
});

test("the call tree opens on its heaviest path, follows quick keys, and holds its row in a link", async (t) => {
  const app = await start(t);
  const many = Array.from({ length: 600 }, (_, at) => `main;many;f${at};leaf ${600 - at}`).join("\n");
  const page = await app.open(`/p/${await app.upload(`main;hot;inner 900000\n${many}`)}`);
  await openTab(page, "Call tree");
  const rows = (page) => page.locator(".tree .rows .split").allInnerTexts();
  const current = (page) => page.innerText(".tree .current");
  assert.deepEqual(await rows(page), ["main", "hot", "inner", "many"]);

  await press(page, "g");
  for (const key of ["End", "ArrowRight", "End", "Enter", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  await page.locator("#details", { hasText: "leaf" }).waitFor();
  await settled(page);
  assert.match(await current(page), /^leaf\s+580\s/);
  await page.waitForURL(/row=(\w+\.){3}\w+/);
  assert.match(await current(await app.open(page.url())), /^leaf\s+580\s/);
  await press(page, "End");
  assert.match(await current(page), /^80 more/);
  assert.ok((await rows(page)).length < 40);

  await press(page, "i");
  assert.deepEqual(await rows(page), ["inner", "hot", "main", "leaf"]);
});
