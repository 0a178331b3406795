// A frame's hue shows its kind or, for someone else's native code, its library. The strength of the colour shows whose
// code it is: the user's code stands out, and the runtime is pale. The hues lie along the blue-to-orange axis, which
// colour-blind people can still tell apart.

import { el, fill, find } from "../../common/dom.js";

/** @import {Frame, Graph} from "../../common/types.js" */

/**
 * A colour in OKLCH, before the theme is applied.
 * @typedef {object} Tone
 * @property {number} lightness an offset from the theme's usual lightness
 * @property {number} chroma
 * @property {number} hue
 */

/** @type {Record<string, Tone & {name: string}>} */
const KINDS = {
  python: { name: "Python", lightness: 0, chroma: 0.08, hue: 245 },
  js: { name: "JavaScript", lightness: 0.03, chroma: 0.075, hue: 215 },
  jvm: { name: "JVM", lightness: 0, chroma: 0.075, hue: 195 },
  native: { name: "Native", lightness: 0, chroma: 0.1, hue: 55 },
  os: { name: "System", lightness: -0.05, chroma: 0.05, hue: 345 },
  span: { name: "Operator or span", lightness: 0.06, chroma: 0.045, hue: 305 },
  gpu: { name: "GPU", lightness: -0.05, chroma: 0.12, hue: 155 },
  other: { name: "Other", lightness: 0.04, chroma: 0.085, hue: 82 },
};

/** @type {Tone} */
const YELLOW = { lightness: 0.06, chroma: 0.115, hue: 98 };
/** @type {Tone} */
const OCHRE = { lightness: -0.06, chroma: 0.115, hue: 82 };
/**
 * A hash of a library's name picks its tone. A few distinct tones are easier to tell apart than many similar tones.
 * @type {Tone[]}
 */
const LIBRARY_TONES = [
  { lightness: 0, chroma: 0.1, hue: 55 },
  YELLOW,
  { lightness: -0.035, chroma: 0.095, hue: 22 },
  OCHRE,
  { lightness: 0, chroma: 0.07, hue: 118 },
];
/**
 * These runtimes often appear in the same stack, so they have fixed tones that differ. The C library and the
 * interpreters get the palest tones.
 * @type {{pattern: RegExp, tone: Tone}[]}
 */
const RUNTIME_TONES = [
  { pattern: /^(libc[.-]|ld[.-]|libpthread|libsystem_)/, tone: { lightness: -0.04, chroma: 0.035, hue: 60 } },
  { pattern: /^(lib)?(python|node|jvm|coreclr)/, tone: { lightness: 0.075, chroma: 0.04, hue: 62 } },
  { pattern: /^lib(cudart|amdhip)/, tone: YELLOW },
  { pattern: /^lib(cuda\.|hsa-)/, tone: OCHRE },
];
/** @type {Record<string, {lighter: number, strength: number}>} */
const ORIGINS = {
  own: { lighter: -0.035, strength: 1.4 },
  package: { lighter: 0.04, strength: 0.55 },
  standard: { lighter: 0.055, strength: 0.36 },
  runtime: { lighter: 0.045, strength: 0.22 },
};
/** Kernels and spans give a trace its structure, so they keep their full colour whoever wrote them. */
const KINDS_WITHOUT_ORIGIN = ["gpu", "span"];
const MAX_LEGEND_ENTRIES = 8;
const PLACEHOLDER_NAME = /^(all|\(all frames hidden\).*|\((launch|stack) not in the file\))$/;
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
/** The current theme's colours for everything on a canvas that is not a frame. */
export const palette = () => (isDark() ? DARK : LIGHT);

/**
 * @param {number} lightness an offset from the theme's usual lightness
 * @param {number} chroma
 * @param {number} hue
 */
export const cssColor = (lightness, chroma, hue) =>
  `oklch(${(isDark() ? 0.44 - lightness * 0.8 : 0.84 + lightness).toFixed(3)} ${chroma * (isDark() ? 0.9 : 1)} ${hue})`;

/**
 * Hashes a text (with FNV-1a) to two numbers from -1 to 1, so that a name has the same colour in every profile.
 * @param {string} text
 * @returns {{hueShift: number, lightnessShift: number}}
 */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < Math.min(text.length, 200); at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  const signed = (/** @type {number} */ byte) => byte / 127.5 - 1;
  return { hueShift: signed(hash >>> 24), lightnessShift: signed((hash >>> 12) & 255) };
}

/**
 * A library's name without its extension and version, which differ between machines: `libc.so.6` becomes `libc`.
 * @param {string} binary
 */
const withoutVersion = (binary) => binary.replace(/\.(so|cpython|dylib|dll)\b.*/, "");

/**
 * @param {Tone} base
 * @param {Frame} frame
 */
function colorWithOrigin({ lightness, chroma, hue }, { name, kind, origin = "own", stands_for: standsFor }) {
  if (standsFor === "group" || PLACEHOLDER_NAME.test(name)) return palette().faint;
  if (KINDS_WITHOUT_ORIGIN.includes(kind)) return cssColor(lightness, chroma, hue);
  const { lighter, strength } = ORIGINS[origin];
  return cssColor(lightness * 0.6 + lighter, Math.min(chroma, 0.1) * strength, hue);
}

/**
 * Whether a frame is in someone else's native library. Such a frame is coloured by library, and not by kind.
 * @param {Frame} frame
 */
const isLibrary = ({ kind, binary, origin }) => kind === "native" && Boolean(binary) && origin !== "own";

/** @param {string} binary */
function libraryTone(binary) {
  const hashByte = Math.floor((scatter(withoutVersion(binary)).hueShift + 1) * 127.5);
  const runtime = RUNTIME_TONES.find(({ pattern }) => pattern.test(binary));
  return runtime?.tone ?? LIBRARY_TONES[hashByte % LIBRARY_TONES.length];
}

/** @param {Frame} frame */
export function frameColor(frame) {
  const { kind, binary, file, name } = frame;
  if (isLibrary(frame)) return colorWithOrigin(libraryTone(binary ?? ""), frame);
  const { lightness, chroma, hue } = KINDS[kind] ?? KINDS.other;
  // Frames of one kind vary a little by library, file or top namespace.
  const { hueShift, lightnessShift } = scatter(binary ?? file ?? name.split(/[.:/<(]/, 1)[0]);
  const tone = { lightness: lightness + lightnessShift * 0.035, chroma, hue: Math.round(hue + hueShift * 14) };
  return colorWithOrigin(tone, frame);
}

/** @param {number} change from -1 for a large fall to 1 for a large rise */
export const changeColor = (change) =>
  cssColor(0.09 - Math.abs(change) * 0.19, Math.abs(change) * 0.16, change > 0 ? 48 : 250);

/** @param {string} color */
export function swatch(color) {
  const box = el("span", "swatch");
  box.style.background = color;
  return box;
}

/** @typedef {{color: string, text: string}} LegendEntry */

/** @type {() => LegendEntry[]} */
let legend = () => [];

/** @param {typeof legend} entries is a function, so that the colours can be computed again when the theme changes */
export function showLegend(entries) {
  legend = entries;
  fill(find("#legend"), ...entries().map(({ color, text }) => el("li", {}, swatch(color), text)));
}
addEventListener("themechange", () => showLegend(legend));

/** @param {Frame} frame */
function legendText(frame) {
  const { kind, origin, binary } = frame;
  const { name } = KINDS[kind] ?? KINDS.other;
  if (KINDS_WITHOUT_ORIGIN.includes(kind) || kind === "os") return name;
  if (isLibrary(frame)) return withoutVersion(binary ?? "");
  const language = kind === "other" ? "" : kind === "native" ? "native " : `${name} `;
  const text = {
    package: `${language}packages`,
    standard: `${language}standard library`,
    runtime: `${language}runtime`,
  };
  const description = text[/** @type {keyof typeof text} */ (origin)] ?? `your ${language}code`;
  return description[0].toUpperCase() + description.slice(1);
}

/**
 * The legend lists the user's code first, and then the entries that cover the most frames.
 * @param {Frame[]} frames
 * @returns {LegendEntry[]}
 */
function frameEntries(frames) {
  const ofCode = frames.filter(
    ({ name, stands_for: standsFor }) => !PLACEHOLDER_NAME.test(name) && standsFor !== "group",
  );
  const groups = [...Map.groupBy(ofCode, legendText)].map(([text, members]) => ({
    text,
    isUserCode: text.startsWith("Your "),
    count: members.length,
    example: members[0],
  }));
  groups.sort((a, b) => Number(b.isUserCode) - Number(a.isUserCode) || b.count - a.count);
  return groups.slice(0, MAX_LEGEND_ENTRIES).map(({ text, example }) => {
    const tone = KINDS[example.kind] ?? KINDS.other;
    return { color: isLibrary(example) ? frameColor(example) : colorWithOrigin(tone, example), text };
  });
}

/** @param {Frame[]} frames */
export const showFrameLegend = (frames) => showLegend(() => frameEntries(frames));

/** @param {Graph[]} graphs */
export function showGraphLegend(...graphs) {
  if (!graphs[0].nodes.base_total) return showFrameLegend(graphs.flatMap(({ frames }) => frames));
  showLegend(() => [
    { color: changeColor(0.8), text: "Grew, + new" },
    { color: changeColor(-0.8), text: "Shrank, − removed" },
    { color: changeColor(0), text: "No change" },
  ]);
}
