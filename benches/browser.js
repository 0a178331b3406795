// What is measured in Chromium: clicks and frames on our page, and speedscope's loading.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { median } from "./measure.js";

/**
 * @template T
 * @param {(page: import("playwright-core").Page) => Promise<T>} use
 */
async function inChromium(use) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  const browser = await chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-background-networking",
      "--disable-component-update",
      "--js-flags=--max-old-space-size=8192",
    ],
  });
  return use(await browser.newPage({ viewport: { width: 1440, height: 900 } })).finally(() => browser.close());
}

/**
 * Frames a second while `step` runs once a frame.
 * @param {import("playwright-core").Page} page
 * @param {"hover" | "zoom" | "wheel"} gesture
 */
const frameRate = (page, gesture) =>
  page.evaluate(async (gesture) => {
    const canvas = document.querySelector("#panel canvas");
    const [box, start] = [canvas.getBoundingClientRect(), performance.now()];
    for (let frame = 0; frame < 120; frame++) {
      const at = { clientX: box.x + 20 + (gesture === "hover" ? frame * 9 : 300), clientY: box.y + box.height / 2 };
      if (gesture === "hover") canvas.dispatchEvent(new PointerEvent("pointermove", at));
      if (gesture === "wheel") canvas.dispatchEvent(new WheelEvent("wheel", { ...at, ctrlKey: true, deltaY: -6 }));
      if (gesture === "zoom" && frame % 24 === 0)
        canvas.dispatchEvent(new MouseEvent("click", { ...at, clientY: box.y + 470 + frame / 1.2 }));
      await new Promise(requestAnimationFrame);
    }
    return 120_000 / (performance.now() - start);
  }, gesture);

/**
 * @param {string} graph a large profile's page
 * @param {string} trace a large trace's page
 */
export const ourPage = (graph, trace) =>
  inChromium(async (page) => {
    const open = (/** @type {string} */ url) => page.goto(url, { waitUntil: "networkidle" });
    await open(graph);
    const clicks = [];
    for (let click = 0; click < 7; click++) {
      // The status line is written when a reply is shown; two frames later the canvas has been painted.
      const timed = async (/** @type {number} */ index) => {
        const [start, switches] = [performance.now(), document.querySelectorAll("#presets input")];
        const shown = new Promise((resolve) =>
          new MutationObserver(resolve).observe(document.querySelector("#total"), { childList: true }),
        );
        switches[index % switches.length].click();
        await shown.then(() => new Promise(requestAnimationFrame)).then(() => new Promise(requestAnimationFrame));
        return performance.now() - start;
      };
      clicks.push(await page.evaluate(timed, click));
      await page.waitForTimeout(200);
    }
    await open(graph);
    const [hover, zoom] = [await frameRate(page, "hover"), await frameRate(page, "zoom")];
    await open(`${trace}?tab=timeline`);
    return { click: median(clicks), hover, zoom, timeline: await frameRate(page, "wheel") };
  });

/**
 * @param {string} file in pprof's format
 * @returns {Promise<{seconds: number, total: number} | null>} until speedscope has drawn it; null if it has not within the limit
 */
export const speedscope = (file) =>
  inChromium(async (page) => {
    await page.goto(`file://${join(import.meta.dirname, "../node_modules/speedscope/dist/release/index.html")}`);
    const start = performance.now();
    await page.setInputFiles("input[type=file]", file);
    const drawn = page.getByText("Left Heavy").waitFor({ timeout: 180_000 });
    if (
      await drawn.then(
        () => false,
        () => true,
      )
    )
      return null;
    await page.evaluate(() => new Promise(requestAnimationFrame));
    const seconds = (performance.now() - start) / 1000;
    const [download] = await Promise.all([
      page.waitForEvent("download", { timeout: 180_000 }),
      page.getByText("Export").dispatchEvent("click"),
    ]);
    const { profiles } = JSON.parse(Buffer.concat(await (await download.createReadStream()).toArray()).toString());
    return { seconds, total: profiles[0].endValue - profiles[0].startValue };
  });
