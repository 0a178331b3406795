// The "source lines that launch kernels" mode of the function table. Every stack of device time ends in a kernel, so
// only kernels have self time. This mode hides the frames without a source file, which moves each kernel's time to the
// line that launched it.

import { button, el, fill } from "../common/dom.js";
import { formatPercent } from "../common/format.js";
import { Loader } from "./state/loader.js";
import { onSummary, summary, formatWeight } from "./state/summary.js";
import { changeView, onChange, apiPath, view } from "./state/view.js";
import { boot } from "./state/boot.js";

/** @import {Summary} from "../common/types.js" */

const isPyTorch = boot.profile.format === "kineto";
export const hasSourceLines = boot.has_kernels && boot.has_files;

const PACKAGE_HIDING_PRESETS = ["hide_third_party", "only_my_code"];
const hidesPackages = () => PACKAGE_HIDING_PRESETS.some((key) => view.has("preset", key));
/** Keeps the work that a CUDA or HIP graph launched. */
const GRAPH_LAUNCH_FILTER = "stack:name:matches:^(cuda|cu|hip)GraphLaunch";
const SOURCE_FRAMES_FILTER = "frame:file:matches:.";
const NO_SOURCE_FILTER = "stack:file:not_matches:.";
/** The filters that give a kernel's time to the source line that launched it, each with its caption in the side bar. */
const SOURCE_LINE_FILTERS = new Map([
  ["stack:file:matches:.", "Only stacks with a source file"],
  [SOURCE_FRAMES_FILTER, "Only frames with a source file"],
]);
if (isPyTorch) SOURCE_LINE_FILTERS.set("frame:file:not_matches:(^|[/\\\\])torch[/\\\\]", "Hide PyTorch’s own files");
export const SOURCE_FILTER_CAPTIONS = new Map([
  ...SOURCE_LINE_FILTERS,
  [NO_SOURCE_FILTER, "Only stacks without a source file"],
]);

/** The view's filters, without those that this mode adds. */
export const withoutSourceLineFilters = () =>
  view.getAll("filter").filter((filter) => !SOURCE_LINE_FILTERS.has(filter));

const isDeviceTime = () => (view.get("metric") ?? "gpu_time") === "gpu_time";
const showsSourceLines = () =>
  view.get("tab") === "functions" && isDeviceTime() && view.has("filter", SOURCE_FRAMES_FILTER);

export function toggleSourceLines() {
  changeView({
    tab: "functions",
    metric: boot.profile.default_metric === "gpu_time" ? null : "gpu_time",
    filter: showsSourceLines()
      ? withoutSourceLineFilters()
      : [...withoutSourceLineFilters().filter((filter) => filter !== NO_SOURCE_FILTER), ...SOURCE_LINE_FILTERS.keys()],
    by: showsSourceLines() ? null : "line",
    frame: null,
    sort: null,
  });
}

/** A note on how much device time has no source line. It is omitted if another filter, a label or a range applies. */
function noSourceNote() {
  const { matched, total } = summary;
  const isNarrowed = withoutSourceLineFilters().length || ["label", "from", "to"].some((name) => view.has(name));
  if (matched >= total || isNarrowed) return null;
  const show = () =>
    changeView({ tab: "kernels", filter: NO_SOURCE_FILTER, by: null, frame: null, search: null, sort: null });
  return el(
    "span",
    "left-out",
    `Shares are of the ${formatWeight(matched)} with a source line. Another ${formatWeight(total - matched)} has none.`,
    button("Show those kernels", show),
  );
}

/** Models often come from a package, so “Only my code” can leave nothing but the call of the model. */
function hiddenPackagesNote() {
  if (!hidesPackages()) return null;
  const show = () =>
    changeView({ preset: view.getAll("preset").filter((key) => !PACKAGE_HIDING_PRESETS.includes(key)), frame: null });
  return el(
    "span",
    "left-out",
    "Third-party packages are hidden, so a model from one counts toward the line that calls it.",
    button("Show their lines", show),
  );
}

/** The bar above the function table, with the button that turns this mode on and off. */
export function sourceLinesSwitch() {
  const bar = el("div", "hint");
  let graphNote = "";
  const graphLaunchLoader = new Loader((/** @type {Summary} */ { matched, total }) => {
    graphNote = matched
      ? `${formatPercent(matched, total)} of device time is in graphs, which count toward the line that replays them.`
      : "";
    draw();
  });
  const draw = () => {
    if (showsSourceLines())
      graphLaunchLoader.load(
        apiPath("top", [], { metric: "gpu_time", filter: GRAPH_LAUNCH_FILTER, limit: 1, detail: "basic" }),
      );
    const notes = [
      graphNote,
      "Self is what a line launched; total adds the lines that it calls.",
      view.has("preset") && !hidesPackages() && "A line that a preset hides counts toward its caller.",
      isPyTorch && "PyTorch gives a function’s first line, and backward work counts toward its forward line.",
    ];
    const text = showsSourceLines() ? notes.filter(Boolean).join(" ") : "Device time is the self time of kernels.";
    const label = showsSourceLines() ? "Show kernels again" : "Show the source lines that launch kernels";
    bar.hidden = !hasSourceLines || !isDeviceTime();
    fill(
      bar,
      Object.assign(button(label, toggleSourceLines), { name: "lines", title: `${label} (k)` }),
      el("span", "grow", text),
      ...(showsSourceLines() ? [hiddenPackagesNote(), noSourceNote()] : []),
    );
  };
  onChange(draw);
  onSummary(draw);
  draw();
  return bar;
}
