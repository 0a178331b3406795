import assert from "node:assert/strict";
import { test } from "node:test";
import * as state from "../../static/profile/state/view.js";

const { amendView, apiPath, changeView, offerTabs, onChangeAtRest, openView, restoreView, tabKey } = state;
const STAGES = {
  metric: "input",
  from: "selection",
  group: "groups",
  lines: "frames",
  invert: "paths",
  focus: "paths",
};
const GRAPH = { key: "flamegraph", ignores: [] };
const KERNELS = { key: "kernels", ignores: ["paths", "lines"], fixes: { metric: "gpu_time" } };
const FUNCTIONS = { key: "functions", ignores: ["paths", "groups", "lines"], controls: ["by"] };

/** Gives the browser's history, as a list that grows. */
function open(query, tabs = [GRAPH, FUNCTIONS, KERNELS]) {
  const entries = [];
  const writeAddress = (view, entry) => entries.splice(entries.length - (entry === "same" ? 1 : 0), 1, String(view));
  openView({ query, profileId: "p", stages: STAGES, writeAddress });
  offerTabs(tabs);
  restoreView(String(state.view));
  return entries;
}

const asked = (extra) => apiPath("top", [...state.GRAPH_STAGES, "by"], extra).split("?")[1];

test("a request lacks what the open tab ignores, and the address keeps it", () => {
  open("tab=kernels&invert=true&group=rank&lines=true&metric=launches&by=file");
  assert.equal(asked(), "group=rank&metric=gpu_time");
  changeView({ tab: "functions" });
  assert.equal(asked(), "by=file&metric=launches");
  changeView({ by: null });
  assert.equal(asked({ metric: null, limit: 3 }), "lines=true&limit=3");
  assert.equal(state.view.get("invert"), "true");
});

test("a tab that the profile lacks gives the graph, with its zoom, direction and groups", () => {
  open("tab=kernels&invert=true&focus=a.b&group=thread", [GRAPH, FUNCTIONS]);
  assert.deepEqual([tabKey(), asked()], ["flamegraph", "focus=a.b&group=thread&invert=true"]);
});

test("a change drops what was relative to the old value", () => {
  open("block=1:2:3:4&frame=a&focus=a&window=0:0.5&row=b&sort=self&reverse=true");
  changeView({ frame: "c", focus: "c", sort: "total" });
  assert.equal(String(state.view), "focus=c&frame=c&sort=total");
});

test("a gesture is one entry of the history, and a correction is none", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const entries = open("");
  for (const search of ["m", "ma", "main"]) changeView({ search }, "search");
  changeView({ invert: "true" });
  changeView({ invert: "true" });
  amendView({ names: "1" });
  assert.deepEqual(entries, ["", "search=main", "invert=true&names=1&search=main"]);
});

test("a costly part redraws once, after the range has come to rest", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  open("");
  const seen = [];
  onChangeAtRest(() => seen.push(state.view.get("from")));
  for (const from of ["1", "2", "3"]) changeView({ from }, "range");
  assert.deepEqual(seen, []);
  t.mock.timers.tick(1000);
  assert.deepEqual(seen, ["3"]);
});
