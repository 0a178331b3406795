// Every stack of device time ends in a kernel, so the code above it has no self time until kernels are hidden.

import { button, el, fill } from "../common/dom.js";
import { percent } from "./format.js";
import { Loader } from "./state/loader.js";
import { onSummary, summary, weight } from "./state/summary.js";
import { boot, change, onChange, pathTo, view } from "./state/view.js";

/** @import {Summary} from "../common/types.js" */

const isPyTorch = boot.profile.format === "kineto";
export const hasSourceLines = boot.has_kernels && boot.has_files;

const HIDING_PACKAGES = ["hide_third_party", "only_my_code"];
const hidesPackages = () => HIDING_PACKAGES.some((key) => view.has("preset", key));
const IN_GRAPH = "stack:name:matches:^(cuda|cu|hip)GraphLaunch";
const SOURCE_FRAMES = "frame:file:matches:.";
const NO_SOURCE = "stack:file:not_matches:.";
/** The filters that give a kernel's time to the source line that launched it, each with its words. */
const WITH_SOURCE = new Map([
  ["stack:file:matches:.", "Only stacks with a source file"],
  [SOURCE_FRAMES, "Only frames with a source file"],
]);
if (isPyTorch) WITH_SOURCE.set("frame:file:not_matches:(^|[/\\\\])torch[/\\\\]", "Hide PyTorch’s own files");
export const SOURCE_WORDS = new Map([...WITH_SOURCE, [NO_SOURCE, "Only stacks without a source file"]]);

/** The view's other filters. */
export const withoutSource = () => view.getAll("filter").filter((filter) => !WITH_SOURCE.has(filter));

const isDeviceTime = () => (view.get("metric") ?? "gpu_time") === "gpu_time";
const isShown = () => view.get("tab") === "functions" && isDeviceTime() && view.has("filter", SOURCE_FRAMES);

export function toggleSourceLines() {
  change({
    tab: "functions",
    metric: boot.profile.default_metric === "gpu_time" ? null : "gpu_time",
    filter: isShown()
      ? withoutSource()
      : [...withoutSource().filter((filter) => filter !== NO_SOURCE), ...WITH_SOURCE.keys()],
    by: isShown() ? null : "line",
    frame: null,
    sort: null,
  });
}

/** The device time that the table leaves out, if nothing else narrows the view. */
function leftOut() {
  const { matched, total } = summary;
  const isNarrowed = withoutSource().length || ["label", "from", "to"].some((name) => view.has(name));
  if (matched >= total || isNarrowed) return null;
  const show = () => change({ tab: "kernels", filter: NO_SOURCE, by: null, frame: null, search: null, sort: null });
  return el(
    "span",
    "left-out",
    `Shares are of the ${weight(matched)} with a source line. Another ${weight(total - matched)} has none.`,
    button("Show those kernels", show),
  );
}

/** Models often come from a package, so “Only my code” can leave nothing but the call of the model. */
function hiddenPackages() {
  if (!hidesPackages()) return null;
  const show = () =>
    change({ preset: view.getAll("preset").filter((key) => !HIDING_PACKAGES.includes(key)), frame: null });
  return el(
    "span",
    "left-out",
    "Third-party packages are hidden, so a model from one counts toward the line that calls it.",
    button("Show their lines", show),
  );
}

/** The line above the function table that turns them on and off. */
export function sourceLinesSwitch() {
  const line = el("div", "hint");
  let graphNote = "";
  const graphs = new Loader((/** @type {Summary} */ { matched, total }) => {
    graphNote = matched
      ? `${percent(matched, total)} of device time is in graphs, which count toward the line that replays them.`
      : "";
    draw();
  });
  const draw = () => {
    if (isShown()) graphs.load(pathTo("top", [], { metric: "gpu_time", filter: IN_GRAPH, limit: 1, detail: "basic" }));
    const notes = [
      graphNote,
      "Self is what a line launched; total adds the lines that it calls.",
      view.has("preset") && !hidesPackages() && "A line that a preset hides counts toward its caller.",
      isPyTorch && "PyTorch gives a function’s first line, and backward work counts toward its forward line.",
    ];
    const text = isShown() ? notes.filter(Boolean).join(" ") : "Device time is the self time of kernels.";
    const label = isShown() ? "Show kernels again" : "Show the source lines that launch kernels";
    line.hidden = !hasSourceLines || !isDeviceTime();
    fill(
      line,
      Object.assign(button(label, toggleSourceLines), { name: "lines", title: `${label} (k)` }),
      el("span", "grow", text),
      ...(isShown() ? [hiddenPackages(), leftOut()] : []),
    );
  };
  onChange(draw);
  onSummary(draw);
  draw();
  return line;
}
