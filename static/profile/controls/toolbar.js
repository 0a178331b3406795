// The controls along the top: each shows a parameter, and changes it.

import { el, fill, find } from "../../common/dom.js";
import { onSummary, summary } from "../state/summary.js";
import { boot, change, isOn, level, onChange, shownView, tabKey, tableRows, view } from "../state/view.js";

/** @param {string} names */
export const setLevel = (names) => change({ names: names === "2" ? null : names });

/** @param {string} flag */
export const flip = (flag) => change({ [flag]: isOn(flag) ? null : "true", ...(flag === "invert" && { focus: null }) });

/** @param {string} rows */
function setRows(rows) {
  const followsGraph = rows === (isOn("lines") ? "line" : "function");
  change({ by: followsGraph ? null : rows, frame: null, sort: null });
}

export function toggleLines() {
  if (tabKey() === "functions") setRows(tableRows() === "line" ? "function" : "line");
  else flip("lines");
}

/** On a narrow screen the side bar is a drawer, which a tap beside it closes. */
function startDrawer() {
  const [side, toggle] = [find("#side"), find("#toggle-side")];
  const setOpen = (/** @type {boolean} */ isOpen) =>
    (toggle.ariaExpanded = String(side.classList.toggle("open", isOpen)));
  toggle.onclick = () => setOpen(!side.classList.contains("open"));
  // While the drawer is open, the styles let such a tap through to the element behind the tab.
  find("#app").addEventListener("click", ({ target, currentTarget }) => target === currentTarget && setOpen(false));
}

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
  by.onchange = () => setRows(by.value);
  for (const radio of levels) radio.onchange = () => setLevel(radio.value);
  for (const box of flags) box.onchange = () => flip(box.dataset.flag ?? "");
  startDrawer();
  onSummary(() => (metric.value = summary.metric.name));
  onChange(() => {
    metric.value = shownView().get("metric") ?? boot.profile.default_metric;
    metric.disabled = view.get("tab") === "kernels";
    if (search.value !== (view.get("search") ?? "")) search.value = view.get("search") ?? "";
    by.value = tableRows();
    for (const radio of levels) radio.checked = radio.value === level();
    for (const box of flags) box.checked = isOn(box.dataset.flag ?? "");
  });
}
