// A frame's colour says its kind, then its library. The hues lie along the blue-to-orange axis
// that colour-blind eyes keep, and kinds that often meet differ in lightness too.

import { el, fill, find } from "../../common/dom.js";

/** @import {Frame, Graph} from "../../common/types.js" */

/** @type {Record<string, [name: string, lightness: number, chroma: number, hue: number]>} */
const KINDS = {
  python: ["Python", 0, 0.08, 245],
  js: ["JavaScript", 0.03, 0.075, 215],
  jvm: ["JVM", 0, 0.075, 195],
  native: ["Native", 0, 0.1, 55],
  os: ["System", -0.05, 0.05, 345],
  span: ["Operator or span", 0.06, 0.045, 305],
  gpu: ["GPU", -0.05, 0.12, 155],
  other: ["Other", 0.04, 0.085, 82],
};
/** @typedef {[lightness: number, chroma: number, hue: number]} Tone */

/** @type {Tone[]} a few that are far apart tell libraries apart better than a range of near ones */
const LIBRARIES = [
  [0, 0.1, 55],
  [0.06, 0.115, 98],
  [-0.035, 0.095, 22],
  [-0.06, 0.115, 82],
  [0, 0.07, 118],
];
/** @type {[RegExp, Tone][]} runtimes that meet in many stacks never share one, and the plainest recede */
const RUNTIMES = [
  [/^(libc[.-]|ld[.-]|libpthread|libsystem_)/, [-0.04, 0.035, 60]],
  [/^(lib)?(python|node|jvm|coreclr)/, [0.075, 0.04, 62]],
  [/^lib(cudart|amdhip)/, LIBRARIES[1]],
  [/^lib(cuda\.|hsa-)/, LIBRARIES[3]],
];
const LIGHT = {
  text: "#1d1c1a",
  muted: "#63615c",
  page: "#fff",
  band: "#f3f2ef",
  faint: "#d9d7d2",
  veil: "#ffffffb8",
  activity: "#f3c29b",
};
const DARK = {
  text: "#f4f3f1",
  muted: "#a5a7ad",
  page: "#16171a",
  band: "#23252a",
  faint: "#43464d",
  veil: "#16171ab8",
  activity: "#8a5630",
};

const isDark = () => document.documentElement.dataset.theme === "dark";
export const ink = () => (isDark() ? DARK : LIGHT);

/**
 * @param {number} lightness away from the usual
 * @param {number} chroma
 * @param {number} hue
 */
const tone = (lightness, chroma, hue) =>
  `oklch(${(isDark() ? 0.44 - lightness * 0.8 : 0.84 + lightness).toFixed(3)} ${chroma * (isDark() ? 0.9 : 1)} ${hue})`;

/**
 * @param {string} text
 * @returns {number[]} two numbers from -1 to 1 that depend on nothing else
 */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < Math.min(text.length, 200); at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return [hash >>> 24, (hash >>> 12) & 255].map((byte) => byte / 127.5 - 1);
}

/** @param {string} binary without its version, which differs between machines */
const stem = (binary) => binary.replace(/\.(so|cpython|dylib|dll)\b.*/, "");

/** @param {string} binary */
function libraryColor(binary) {
  const any = LIBRARIES[Math.floor((scatter(stem(binary))[0] + 1) * 127.5) % LIBRARIES.length];
  return tone(...(RUNTIMES.find(([pattern]) => pattern.test(binary))?.[1] ?? any));
}

/** @param {Frame} frame */
export function frameColor({ kind, binary, file, name }) {
  if (kind === "native" && binary) return libraryColor(binary);
  const [, lightness, chroma, hue] = KINDS[kind] ?? KINDS.other;
  const [first, second] = scatter(binary ?? file ?? name.split(/[.:/<(]/, 1)[0]);
  return tone(lightness + second * 0.035, chroma, Math.round(hue + first * 14));
}

/** @param {number} change from -1 for a large fall to 1 for a large rise */
export const changeColor = (change) =>
  tone(0.09 - Math.abs(change) * 0.19, Math.abs(change) * 0.16, change > 0 ? 48 : 250);

/** @param {string} color */
export function swatch(color) {
  const box = el("span", "swatch");
  box.style.background = color;
  return box;
}

/** @type {() => [color: string, text: string][]} */
let legend = () => [];

/** @param {typeof legend} entries run again when the theme changes */
export function showLegend(entries) {
  legend = entries;
  fill(find("#legend"), ...entries().map(([color, text]) => el("li", {}, swatch(color), text)));
}
addEventListener("themechange", () => showLegend(legend));

/** @param {Frame[]} frames the kinds among them, and the libraries that have the most */
function frameEntries(frames) {
  const byLibrary = Map.groupBy(frames, ({ kind, binary }) => (kind === "native" && binary) || "");
  const others = byLibrary.get("")?.filter(({ name }) => name !== "all") ?? [];
  byLibrary.delete("");
  const largest = [...byLibrary].sort((a, b) => b[1].length - a[1].length).slice(0, 5);
  /** @type {[string, string][]} */
  const entries = Object.entries(KINDS)
    .filter(([kind]) => others.some((frame) => frame.kind === kind))
    .map(([, [name, ...color]]) => [tone(...color), name]);
  for (const [color, alike] of Map.groupBy(largest, ([binary]) => libraryColor(binary)))
    entries.push([color, alike.map(([binary]) => stem(binary)).join(", ")]);
  return entries;
}

/** @param {Frame[]} frames */
export const showFrameLegend = (frames) => showLegend(() => frameEntries(frames));

/** @param {Graph[]} graphs */
export function showGraphLegend(...graphs) {
  if (!graphs[0].nodes.base_total) return showFrameLegend(graphs.flatMap(({ frames }) => frames));
  showLegend(() => [
    [changeColor(0.8), "Grew, + new"],
    [changeColor(-0.8), "Shrank, − removed"],
    [changeColor(0), "No change"],
  ]);
}
