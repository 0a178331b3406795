// The controls along the top: each shows a parameter, and changes it.

import { fill, find } from "../../common/dom.js";
import { aboutMetric, metricOptions } from "../../common/metrics.js";
import { onSummary, summary } from "../state/summary.js";
import {
  changeView,
  isFlagOn,
  onChangeAtRest,
  effectiveView,
  tableGranularity,
  view,
  openTab,
  tabUses,
} from "../state/view.js";
import { boot } from "../state/boot.js";

/** @param {string} flag */
export const toggleFlag = (flag) =>
  changeView({ [flag]: isFlagOn(flag) ? null : "true", ...(flag === "invert" && { focus: null }) });

/** @param {string} granularity */
function setGranularity(granularity) {
  const followsGraph = granularity === (isFlagOn("lines") ? "line" : "function");
  changeView({ by: followsGraph ? null : granularity, frame: null, sort: null });
}

export function toggleLines() {
  if (tabUses("by")) setGranularity(tableGranularity() === "line" ? "function" : "line");
  else toggleFlag("lines");
}

/** On a narrow screen the side bar is a drawer, which a tap beside it closes. */
function startDrawer() {
  const [side, toggle] = [find("#side"), find("#toggle-side")];
  const setOpen = (/** @type {boolean} */ isOpen) =>
    (toggle.ariaExpanded = String(side.classList.toggle("open", isOpen)));
  toggle.onclick = () => setOpen(!side.classList.contains("open"));
  // While the drawer is open, `main` has `pointer-events: none`, so a tap beside the drawer lands on `#app` itself.
  find("#app").addEventListener("click", ({ target, currentTarget }) => target === currentTarget && setOpen(false));
}

export function startToolbar() {
  const metric = find("#metric", HTMLSelectElement);
  const unit = find("#unit", HTMLSelectElement);
  const search = find("#search", HTMLInputElement);
  const by = find("#by", HTMLSelectElement);
  const color = find("#color", HTMLInputElement);
  const flags = [...find(".bar").querySelectorAll("input")].filter(({ dataset }) => dataset.flag);
  fill(metric, ...metricOptions(boot.profile.metrics));
  metric.hidden = boot.profile.metrics.length < 2;
  metric.onchange = () => changeView({ metric: metric.value });
  unit.hidden = boot.profile.format !== "folded" || boot.form === "file";
  unit.onchange = () => changeView({ unit: unit.value });
  search.oninput = () => changeView({ search: search.value }, "search");
  by.onchange = () => setGranularity(by.value);
  for (const box of flags) box.onchange = () => toggleFlag(box.dataset.flag ?? "");
  color.onchange = () => changeView({ color: color.checked ? null : "kind" });
  startDrawer();
  if (boot.form === "file") for (const needsServer of ["#csv", "#by [value=line]"]) find(needsServer).remove();
  onSummary(() => (metric.value = summary.metric.name));
  onChangeAtRest(() => {
    metric.value = effectiveView().get("metric") ?? boot.profile.default_metric;
    metric.title = aboutMetric(metric.value);
    metric.disabled = Boolean(openTab().fixes?.metric);
    if (search.value !== (view.get("search") ?? "")) search.value = view.get("search") ?? "";
    unit.value = view.get("unit") ?? "";
    color.checked = view.get("color") !== "kind";
    by.value = tableGranularity();
    for (const box of flags) box.checked = isFlagOn(box.dataset.flag ?? "");
  });
}
