// Chooses and groups samples by their labels: thread, stream, rank and the like.

import { el, fill, find } from "../../common/dom.js";
import { amount } from "../format.js";
import { Loader } from "../state/loader.js";
import { SAMPLES, boot, change, onChangeAtRest, pathTo, tabKey, toggled, view } from "../state/view.js";
import { choice } from "./choice.js";

/** @import {Label, Summary} from "../../common/types.js" */

/** @type {Summary & {labels: Label[]} | null} */
let reply = null;
/** @type {Map<string, boolean>} */
const opened = new Map();

/** @param {string} key */
const chosen = (key) =>
  view.getAll("label").flatMap((label) => (label.startsWith(`${key}=`) ? [label.slice(key.length + 1)] : []));

/**
 * @param {Label} label
 * @param {number} index
 */
function section({ key, count, values }, index) {
  const unlisted = chosen(key).filter((value) => !values.some((known) => known.value === value));
  const items = [...values, ...unlisted.map((value) => ({ value, total: null }))].map(({ value, total }) => {
    const id = `${key}=${value}`;
    const note = total === null || !reply ? "" : amount(total, reply.metric.unit);
    return choice({ id, text: [value], title: value, note, checked: view.has("label", id) }, (isOn) =>
      change({ label: toggled("label", id, isOn) }),
    );
  });
  const onchange = () => change({ group: toggled("group", key, group.checked), focus: null });
  const group = el("input", { type: "checkbox", name: `group ${key}`, checked: view.has("group", key), onchange });
  const open = opened.get(key) ?? (index === 0 || group.checked || chosen(key).length > 0);
  const rest = count > values.length && el("li", "muted", `and ${count - values.length} lighter ones`);
  const details = el("details", { open, ontoggle: () => opened.set(key, details.open) });
  fill(
    details,
    el("summary", {}, `${key} (${count})`),
    el("label", "check", group, `Group the ${tabKey() === "kernels" ? "kernels" : "graph"} by ${key}`),
    el("ul", "choices", ...items, rest),
  );
  return details;
}

function draw() {
  const labels =
    reply?.labels.filter(({ key, count }) => count > 1 || chosen(key).length || view.has("group", key)) ?? [];
  const box = find("#labels > div");
  const scrolled = [...box.querySelectorAll("ul")].map((list) => list.scrollTop);
  find("#labels").hidden = !labels.length;
  fill(box, ...labels.map(section));
  scrolled.forEach((top, index) => top && box.querySelectorAll("ul")[index]?.scrollTo(0, top));
}

export function startLabels() {
  const loader = new Loader((/** @type {NonNullable<typeof reply>} */ labels) => {
    reply = labels;
    draw();
  });
  onChangeAtRest(() => {
    draw();
    const hasNone = reply?.labels.length === 0 && boot.profile.metrics.length === 1;
    if (!hasNone) loader.load(pathTo("labels", SAMPLES, { detail: "basic" }));
  });
}
