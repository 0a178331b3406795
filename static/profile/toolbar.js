// The controls along the top: each shows a parameter, and changes it.

import { get, root, send } from "../common/api.js";
import { attempt, el, fill, find, openDialog, term, toast } from "../common/dom.js";
import { editProfile } from "../common/editor.js";
import { openMenu } from "./menu.js";
import { onSummary, summary } from "./summary.js";
import { boot, change, isOn, level, onChange, spell, view } from "./view.js";

/**
 * @import {Profile} from "../common/types.js"
 * @import {Item} from "./menu.js"
 */

/** @param {string} names */
export const setLevel = (names) => change({ names: names === "2" ? null : names });

/** @param {string} flag */
export const flip = (flag) => change({ [flag]: isOn(flag) ? null : "true", ...(flag === "invert" && { focus: null }) });

async function showAbout() {
  /** @type {Profile} */
  const profile = boot.bearer ? boot.profile : await get(`/profiles/${boot.profile.id}?detail=verbose`);
  const facts = [
    ["Name", profile.name],
    ["Format", profile.format],
    ["Added", new Date(profile.created_at).toLocaleString()],
    [
      "Tags",
      Object.entries(profile.tags)
        .map((pair) => pair.join("="))
        .join(", "),
    ],
    ["Devices", profile.devices.join(", ")],
    ...profile.warnings.map((warning) => ["Warning", warning]),
    ...Object.entries(profile.metadata ?? {}),
  ];
  fill(
    find(".terms", HTMLElement, openDialog("about-dialog")),
    ...facts.flatMap(([name, text]) => (text ? term(name, text) : [])),
  );
}

/** @param {Profile | null} profile */
function edited(profile) {
  if (!profile) return location.assign(`${root}/`);
  boot.profile = profile;
  find("#about").textContent = profile.name;
  document.title = `${profile.name} · emberview`;
}

/** @returns {Item[]} */
function profileItems() {
  const { id } = boot.profile;
  const keepView = () =>
    send("PATCH", `/profiles/${id}`, { view: spell(view) }).then(() => toast("The list now opens this view."));
  /** @type {Item[]} */
  const changes = [
    ["Rename, tag or delete", () => attempt(() => editProfile(id, edited))],
    ["Always open on this view", () => attempt(keepView)],
  ];
  return [["About this recording", () => attempt(showAbout)], ...(boot.may_change ? changes : [])];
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
  by.onchange = () => change({ by: by.value === "function" ? null : by.value, frame: null });
  for (const radio of levels) radio.onchange = () => setLevel(radio.value);
  for (const box of flags) box.onchange = () => flip(box.dataset.flag ?? "");
  find("#about").onclick = () => openMenu(profileItems(), find("#about"));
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
