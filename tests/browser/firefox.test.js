// The main job and the HTML file in Firefox, which Playwright cannot drive as Debian ships it.

import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { dropFixtures, onPath, settled, start } from "./harness.js";

const textOf = (page, selector) => page.$eval(selector, (element) => element.innerText);

async function picture(page) {
  await page.mouse.move(0, 0);
  await page.evaluate(() => document.activeElement.blur());
  await settled(page);
  return page.$eval("#panel canvas", (canvas) => canvas.toDataURL());
}

/** Filters, shortens names, zooms and searches, and checks that each step changes the graph. */
async function explore(page) {
  await page.waitForSelector("#presets [name=hide_libc]");
  const { x, y } = await (await page.$("#panel canvas")).boundingBox();
  const seen = [await picture(page)];
  for (const step of [
    () => page.click("[name=hide_libc]"),
    () => page.keyboard.press("6"),
    () => page.mouse.click(x + 60, y + 70),
    () => page.type("#search", "sort"),
    () => page.keyboard.press("+"),
  ]) {
    await step();
    seen.push(await picture(page));
  }
  assert.equal(new Set(seen).size, seen.length);
  assert.match(await textOf(page, "nav"), /main.*score.*cheapest/s);
  return seen.at(-1);
}

test("in Firefox a recording is uploaded, explored and shared, and its HTML file has the same figures", async (t) => {
  const app = await start(t);
  const executablePath = process.env.FIREFOX ?? onPath("firefox-esr");
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath,
    extraPrefsFirefox: { "ui.prefersReducedMotion": 1 },
  });
  t.after(() => browser.close());
  const [page, errors] = [await browser.newPage(), []];
  page.on("pageerror", (error) => errors.push(error));
  await page.setViewport({ width: 1280, height: 800 });
  await page.goto(app.url);
  await dropFixtures(page, "examples/python-perf.txt.gz");
  const explored = await explore(page);
  const figures = await textOf(page, "#details .columns > :last-child");

  await page.click("#share");
  await page.click("#create-link");
  await page.waitForSelector("#snippets", { visible: true });
  await page.goto(await page.$eval("#link", (box) => box.value));
  await page.waitForSelector("#details", { visible: true });
  assert.ok((await picture(page)) === explored);

  const [{ id }] = (await app.api("GET", "profiles")).profiles;
  await page.goto((await app.exportHtml(id, "preset=hide_python_internals")).href);
  await explore(page);
  assert.equal(await textOf(page, "#details .columns > :last-child"), figures);
  assert.deepEqual(errors, []);
});
