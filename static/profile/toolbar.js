// The controls along the top: each shows a parameter, and changes it.

import { el, fill, find } from "../common/dom.js";
import { onSummary, summary } from "./summary.js";
import { boot, change, isOn, level, onChange, view } from "./view.js";

/** @param {string} names */
export const setLevel = (names) => change({ names: names === "2" ? null : names });

/** @param {string} flag */
export const flip = (flag) => change({ [flag]: isOn(flag) ? null : "true", ...(flag === "invert" && { focus: null }) });

export function startToolbar() {
  const [metric, search, by] = [
    find("#metric", HTMLSelectElement),
    find("#search", HTMLInputElement),
    find("#by", HTMLSelectElement),
  ];
  const levels = find("#names").querySelectorAll("input");
  const flags = [...find(".bar").querySelectorAll("input")];
  fill(metric, ...boot.profile.metrics.map(({ name }) => el("option", { value: name }, name)));
  metric.hidden = boot.profile.metrics.length < 2;
  metric.onchange = () => change({ metric: metric.value });
  search.oninput = () => change({ search: search.value }, "search");
  by.onchange = () => change({ by: by.value === "function" ? null : by.value, frame: null });
  for (const radio of levels) radio.onchange = () => setLevel(radio.value);
  for (const box of flags) box.onchange = () => flip(box.dataset.flag ?? "");
  find("#toggle-side").onclick = () =>
    (find("#toggle-side").ariaExpanded = String(find("#side").classList.toggle("open")));
  onSummary(() => (metric.value = summary.metric.name));
  onChange(() => {
    metric.value = view.get("metric") ?? boot.profile.default_metric;
    metric.disabled = view.get("tab") === "kernels";
    if (search.value !== (view.get("search") ?? "")) search.value = view.get("search") ?? "";
    by.value = view.get("by") ?? "function";
    for (const radio of levels) radio.checked = radio.value === level();
    for (const box of flags) box.checked = isOn(box.dataset.flag ?? "");
  });
}
