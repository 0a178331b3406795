// Every stack of device time ends in a kernel, so the code above it has no self time until kernels are hidden.

import { button, el, fill } from "../common/dom.js";
import { percent } from "./format.js";
import { onSummary, summary } from "./summary.js";
import { boot, change, onChange, view } from "./view.js";

const isPyTorch = boot.profile.format === "kineto";

/** The filters that give a kernel's time to the source line that launched it, each with its words. */
export const WITH_SOURCE = new Map([
  ["stack:file:matches:.", "Only stacks with a source file"],
  ["frame:file:matches:.", "Only frames with a source file"],
]);
if (isPyTorch) WITH_SOURCE.set("frame:file:not_matches:(^|[/\\\\])torch[/\\\\]", "Hide PyTorch’s own files");

/** The view's other filters. */
export const withoutSource = () => view.getAll("filter").filter((filter) => !WITH_SOURCE.has(filter));

/** The line above the function table that turns them on and off. */
export function sourceLinesSwitch() {
  const line = el("div", "hint");
  const draw = () => {
    const isOn = view.has("filter", "frame:file:matches:.");
    const toggle = () =>
      change({
        filter: [...withoutSource(), ...(isOn ? [] : WITH_SOURCE.keys())],
        by: isOn ? null : "line",
        frame: null,
      });
    const { matched, total } = summary;
    const notes = [
      "A line’s self time is all that it launched.",
      isPyTorch && "PyTorch gives the line on which a function starts.",
      matched < total &&
        !withoutSource().length &&
        !["label", "from", "to"].some((name) => view.has(name)) &&
        `${percent(total - matched, total)} of device time has no source line above it.`,
    ];
    line.hidden = !boot.has_kernels || !boot.has_files || (view.get("metric") ?? "gpu_time") !== "gpu_time";
    const text = isOn ? notes.filter(Boolean).join(" ") : "Device time is the self time of kernels.";
    fill(
      line,
      Object.assign(button(isOn ? "Show kernels again" : "Show the source lines that launch kernels", toggle), {
        name: "lines",
      }),
      el("span", { className: "clip", title: text }, text),
    );
  };
  onChange(draw);
  onSummary(draw);
  draw();
  return line;
}
