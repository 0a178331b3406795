// Answers the page's requests from the file's contents, as the server's routes of the same names would.

import { ApiError } from "../common/api.js";
import { contents, eachSample, stacks } from "./contents.js";
import { ALL_HIDDEN, Display, isAboveStacks, wholeName } from "./display.js";
import { frameSums, invertedGraph, topDownGraph, widestBelow, zoom } from "./graph.js";

/**
 * @import {Shown, Weight} from "./display.js"
 * @import {GraphNode} from "./graph.js"
 */

const MIN_WIDTH = 0.00075;
const MAX_MATCHES = 100;
const isComparison = contents.metrics[0].sides.length > 1;

/** @param {URLSearchParams} params */
function workOut(params) {
  const display = new Display(params);
  const nodes = topDownGraph(display);
  return { display, topDown: nodes[0], inverted: invertedGraph(nodes), sums: frameSums(nodes[0]) };
}

/** @type {{key: string, view: ReturnType<typeof workOut>} | null} */
let latest = null;

/** @param {URLSearchParams} params */
function viewOf(params) {
  const key = JSON.stringify(["metric", "preset", "names", "collapse", "by"].map((name) => params.getAll(name)));
  if (latest?.key !== key) latest = { key, view: workOut(params) };
  return { ...latest.view, root: params.get("invert") === "true" ? latest.view.inverted : latest.view.topDown };
}

/** @param {{self: Weight, total: Weight}[]} items */
const weightColumns = (items) => ({
  total: items.map(({ total }) => total.main),
  self: items.map(({ self }) => self.main),
  ...(isComparison && {
    base_total: items.map(({ total }) => total.base),
    base_self: items.map(({ self }) => self.base),
  }),
});

/**
 * The nodes at and below `top` that are wide enough to draw, depth first.
 * @param {GraphNode} top
 * @param {URLSearchParams} params
 */
function drawnNodes(top, params) {
  const [start, end] = (params.get("window") ?? "0:1").split(":").map(Number);
  const leastWidth = top.total.width * Number(params.get("min_width") ?? MIN_WIDTH) * (end - start);
  const [nodes, pending] = [/** @type {GraphNode[]} */ ([]), [top]];
  for (let node = pending.pop(); node; node = pending.pop()) {
    nodes.push(node);
    for (const child of node.children.reverse()) if (child.total.width >= leastWidth) pending.push(child);
  }
  return nodes;
}

/** @param {GraphNode} node */
const callPath = (node) =>
  node.path
    .slice(1)
    .map(({ key }) => key)
    .join(".");

/** @param {URLSearchParams} params */
function flamegraph(params) {
  const { display, root, sums } = viewOf(params);
  const { node: top, isCutShort } = zoom(display, root, params.get("focus"));
  const nodes = [...top.path.slice(0, -1), ...drawnNodes(top, params)];
  const frames = [...new Set(nodes.map(({ shown }) => shown))];
  /** @type {Map<unknown, number>} */
  const indexOf = new Map(
    [nodes, frames].flatMap((list) => list.map((item, index) => /** @type {const} */ ([item, index]))),
  );
  const search = params.get("search")?.trim() ? display.search(params.get("search") ?? "") : undefined;
  return {
    ...display.summary,
    focus: callPath(top),
    focus_node: nodes.indexOf(top),
    focus_is_cut_short: isCutShort,
    frame: display.find(params.get("frame"))?.frame.key,
    search: search && {
      total: search.total,
      frames: frames.flatMap((shown, index) => (search.found.has(shown) ? index : [])),
    },
    frames: frames.map(({ frame }) => frame),
    frame_weights:
      params.get("invert") === "true" ? weightColumns(frames.flatMap((shown) => sums.get(shown) ?? [])) : undefined,
    nodes: {
      parent: nodes.map(({ parent }) => indexOf.get(parent) ?? -1),
      frame: nodes.map(({ shown }) => indexOf.get(shown)),
      part: nodes.map(({ key }) => key),
      width: nodes.map(({ total }) => total.width),
      ...weightColumns(nodes),
    },
  };
}

/** @param {URLSearchParams} params */
function matches(params) {
  const { display, root } = viewOf(params);
  const text = params.get("search");
  const found = text ? display.search(text).found : new Set([display.find(params.get("frame"))]);
  const nodes = widestBelow(root, (shown) => found.has(shown));
  const listed = nodes.slice(0, MAX_MATCHES).map((node) => ({ focus: callPath(node), total: node.total.main }));
  return { ...display.summary, matches: listed, has_more: nodes.length > MAX_MATCHES };
}

/**
 * @param {Shown} shown
 * @param {{self: Weight, total: Weight} | undefined} sum
 */
function rowOf({ frame }, sum) {
  const ofBase = isComparison && { base_self: sum?.self.base ?? 0, base_total: sum?.total.base ?? 0 };
  return { ...frame, self: sum?.self.main ?? 0, total: sum?.total.main ?? 0, ...ofBase };
}

/** @typedef {ReturnType<typeof rowOf>} Row */

/** @type {Record<string, (row: Row) => number>} */
const FIGURES = {
  self: (row) => row.self,
  total: (row) => row.total,
  change: (row) => Math.abs(row.total - (row.base_total ?? 0)),
  self_change: (row) => Math.abs(row.self - (row.base_self ?? 0)),
};

/** @param {URLSearchParams} params */
function top(params) {
  const { display, sums } = viewOf(params);
  const found = params.get("q")?.trim() ? display.search(params.get("q") ?? "").found : null;
  const rows = [...sums]
    .filter(([shown]) => !isAboveStacks(shown) && (!found || found.has(shown)))
    .map(([shown, sum]) => rowOf(shown, sum));
  const figure = FIGURES[params.get("sort") ?? ""] ?? FIGURES.self;
  if (params.get("sort") === "name") rows.sort((a, b) => a.name.localeCompare(b.name));
  else rows.sort((a, b) => figure(b) - figure(a) || b.total - a.total || b.self - a.self);
  if (params.get("reverse") === "true") rows.reverse();
  const frame = display.find(params.get("frame"))?.frame.key;
  const [offset, frameRow] = [Number(params.get("offset")), rows.findIndex(({ key }) => key === frame)];
  return {
    ...display.summary,
    count: rows.length,
    frame,
    frame_row: frameRow < 0 ? undefined : frameRow,
    rows: rows.slice(offset, offset + (Number(params.get("limit")) || Infinity)),
  };
}

/**
 * @param {URLSearchParams} params
 * @param {string} key
 */
function frames(params, key) {
  const { display, sums } = viewOf(params);
  const shown = display.find(key);
  if (!shown) throw new ApiError(404, { error: { code: "unknown_frame", message: "the view hides this frame" } });
  const originals = shown === ALL_HIDDEN ? [] : shown.originals;
  const symbols = originals.map((original) => ({
    symbol: original.numbered_name ?? original.name,
    demangled: wholeName(original),
  }));
  return { ...rowOf(shown, sums.get(shown)), symbols };
}

/** @param {URLSearchParams} params What each preset would do alone. */
function presets(params) {
  const metric = contents.metrics.find(({ name }) => name === params.get("metric")) ?? contents.metrics[0];
  const totals = stacks.parent.map(() => 0);
  const [hidden, dropped, frameCounts] = [0, 1, 2].map(() => contents.rules.map(() => 0));
  eachSample(metric.sides[0], (stack, weight, droppedBy) => {
    totals[stack] += Math.abs(weight);
    for (const rule of contents.rule_sets[droppedBy]) dropped[rule] += Math.abs(weight);
  });
  // Each frame counts by the weight of its stacks.
  let ofAllFrames = 0;
  for (let stack = totals.length - 1; stack > 0; stack--) {
    totals[stacks.parent[stack]] += totals[stack];
    ofAllFrames += totals[stack];
    for (const rule of contents.rule_sets[contents.frames[stacks.frame[stack]].hidden_by])
      hidden[rule] += totals[stack];
  }
  for (const frame of contents.frames) for (const rule of contents.rule_sets[frame.hidden_by]) frameCounts[rule] += 1;
  const effects = contents.rules.map(({ key }, rule) => ({
    key,
    frames: frameCounts[rule],
    hidden_share: hidden[rule] / ofAllFrames || 0,
    dropped_share: dropped[rule] / totals[0] || 0,
  }));
  return { presets: effects };
}

/**
 * A reply as it was exported. A table of it can still be searched and sorted.
 * @param {{rows?: Record<string, any>[], warnings: string[]}} exported
 * @param {URLSearchParams} params
 */
function fixedReply(exported, params) {
  const warnings = [...exported.warnings, "This tab is as it was exported. Presets and name levels do not change it."];
  if (!exported.rows) return { ...exported, warnings };
  const [wanted, sort] = [params.get("q")?.trim().toLowerCase() ?? "", params.get("sort") ?? "total"];
  const rows = exported.rows.filter(({ name }) => name.toLowerCase().includes(wanted));
  const figure = (/** @type {any} */ row) => (sort in FIGURES ? FIGURES[sort](row) : (row[sort] ?? -1));
  rows.sort((a, b) => (sort === "name" ? a.name.localeCompare(b.name) : figure(b) - figure(a)));
  if (params.get("reverse") === "true") rows.reverse();
  return { ...exported, warnings, count: rows.length, rows: rows.slice(Number(params.get("offset"))) };
}

/** @type {Record<string, (params: URLSearchParams, key: string) => object>} */
const ROUTES = { flamegraph, matches, top, frames, presets };

/**
 * @param {string} path such as `/profiles/file/top?limit=3`
 * @param {string} defaultMetric
 */
export function reply(path, defaultMetric) {
  const { pathname, searchParams: params } = new URL(path, "file:///");
  const [route, key] = pathname.split("/").slice(3);
  if (!params.has("metric")) params.set("metric", defaultMetric);
  if (route === "flamegraph" || route === "matches") params.delete("by");
  return route in ROUTES ? ROUTES[route](params, key) : fixedReply(contents.fixed_replies[route], params);
}
