// The History page: loads the history that the address names, and shows it.

import { ApiError, get, root } from "../common/api.js";
import { toQueryString } from "../common/query.js";
import { attempt, messageOf } from "../common/dialog.js";
import { el, fill, find, withInlineCode } from "../common/dom.js";
import { onDrop } from "../common/files.js";
import { uploadAll } from "../common/uploads.js";
import { showChanges } from "./changes.js";
import { Chart } from "./chart.js";
import { loadChoices } from "./choices.js";
import { isOverTime, showChoicesOf, startControls } from "./controls.js";
import { layersOf } from "./points.js";
import { startReadout } from "./readout.js";
import { startRemoval } from "./removal.js";
import { Selection } from "./selection.js";
import { announceChange, changeView, historyParams, onChange, view } from "./view.js";

/** @import {History} from "../common/types.js" */

/** @type {{path: string, history: History} | null} */
let loaded = null;
let request = new AbortController();
/** @type {(index: number | null) => void} */
let showPoint = () => {};

const chart = new Chart(find("#chart"));
const selection = new Selection(chart, (index) => showPoint(index));

function draw() {
  find("#results").hidden = !loaded?.history.points.length;
  fill(find("#warnings"));
  if (!loaded) return;
  const { history } = loaded;
  const { metric, points } = history;
  const warnings = [
    ...(points.length ? [] : ["No profile has these tags in this range of time."]),
    ...history.warnings,
  ];
  fill(find("#warnings"), ...warnings.map((warning) => el("li", "note", ...withInlineCode(warning))));
  showChoicesOf(history);
  if (!metric || !points.length) return;
  const layers = layersOf(history);
  chart.draw(history, layers, metric.unit, isOverTime(history));
  showPoint = startReadout(points, layers, metric.unit);
  selection.reset(history);
  showChanges(history, metric);
}

async function load() {
  const hasTags = view.has("tag");
  find("#choices").hidden = hasTags;
  find("#shown").hidden = !hasTags;
  request.abort();
  request = new AbortController();
  const { signal } = request;
  const path = /** @type {const} */ (`/history?${toQueryString(historyParams())}`);
  let problem = "";
  if (hasTags && path !== loaded?.path) {
    find("#history").ariaBusy = "true";
    try {
      loaded = { path, history: await get(path, signal) };
    } catch (error) {
      if (signal.aborted) return;
      // The profiles with other tags, or of another time, may lack the chosen metric.
      if (error instanceof ApiError && error.code === "unknown_metric" && view.has("metric"))
        return changeView({ metric: null }, "replaceState");
      [loaded, problem] = [null, messageOf(error)];
    }
  }
  find("#history").ariaBusy = "false";
  fill(find("#problem"), ...withInlineCode(problem));
  draw();
}

startControls();
function loadAfresh() {
  loaded = null;
  load();
  attempt(loadChoices);
}

/** @param {File[]} files */
async function receive(files) {
  const link = (/** @type {{id: string}} */ { id }) =>
    el("a", { className: "button small", href: `${root}/p/${id}` }, "Open");
  await uploadAll(find("#uploads"), files, link);
  loadAfresh();
}

startRemoval(loadAfresh);
if (document.querySelector("#uploads"))
  onDrop("Drop binaries to name the frames", (files) => attempt(() => receive(files)));
onChange(load);
addEventListener("resize", draw);
attempt(loadChoices);
announceChange();
