// Chooses and groups samples by their labels: thread, stream, rank and the like.

import { button, el, fill, find } from "../../common/dom.js";
import { formatAmount } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { SAMPLE_STAGES, changeView, onChangeAtRest, apiPath, tabKey, toggledValues, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { choice } from "./choice.js";
import { setPane } from "./panes.js";

/** @import {Label, Summary} from "../../common/types.js" */

/** The values of these keys are listed by their numbers, and all others by their weights. */
const NUMBERED_KEYS = ["step", "rank"];
/** A long list starts with this many values, so that the keys below it stay in sight. */
const FIRST_VALUES = 8;
/** A list shows at most this many, and a longer one can be searched. */
const MAX_LISTED = 100;
const MAX_LOADED = 4096;
/** @type {Set<string>} */
const keysShownWhole = new Set();
/** @type {Map<string, string>} what is typed into each key's box */
const searches = new Map();

/** @type {Summary & {labels: Label[]} | null} */
let reply = null;
/** @type {Map<string, boolean>} whether each label's section is open, so that a redraw keeps it that way */
const isOpenByKey = new Map();

/** @param {string} key */
const chosenValues = (key) =>
  view.getAll("label").flatMap((label) => (label.startsWith(`${key}=`) ? [label.slice(key.length + 1)] : []));

/** @param {Label} label */
function listItems({ key, count, values }) {
  const unlisted = chosenValues(key).filter((value) => !values.some((known) => known.value === value));
  const search = searches.get(key)?.trim().toLowerCase() ?? "";
  const inOrder = NUMBERED_KEYS.includes(key) ? values.toSorted((a, b) => Number(a.value) - Number(b.value)) : values;
  const found = inOrder.filter(({ value }) => value.toLowerCase().includes(search));
  const isCut = found.length > FIRST_VALUES + 2 && !keysShownWhole.has(key);
  const first = new Set(found.slice(0, isCut ? FIRST_VALUES : MAX_LISTED));
  const listed = inOrder.filter((item) => first.has(item) || view.has("label", `${key}=${item.value}`));
  const showMore = () => {
    keysShownWhole.add(key);
    draw();
  };
  const items = [...listed, ...unlisted.map((value) => ({ value, total: null }))].map(({ value, total }) => {
    const id = `${key}=${value}`;
    const note = total === null || !reply ? "" : formatAmount(total, reply.metric.unit);
    return choice({ id, text: [value], title: value, note, checked: view.has("label", id) }, (isOn) =>
      changeView({ label: toggledValues("label", id, isOn) }),
    );
  });
  const more = found.length - first.size + count - values.length;
  const rest = isCut
    ? el("li", {}, button(`Show ${Math.min(found.length, MAX_LISTED) - first.size} more`, showMore, "quiet small"))
    : more > 0 && el("li", "muted", `and ${more} more; type to narrow`);
  return [...items, rest];
}

/**
 * @param {Label} label
 * @param {number} index
 */
function section(label, index) {
  const [{ key, count }, list] = [label, el("ul", "choices", ...listItems(label))];
  const oninput = () => {
    searches.set(key, search.value);
    fill(list, ...listItems(label));
  };
  const [name, value] = [`Find a ${key}`, searches.get(key) ?? ""];
  const search = el("input", { type: "search", name, placeholder: name, ariaLabel: name, value, oninput });
  const onchange = () => changeView({ group: toggledValues("group", key, group.checked), focus: null });
  const group = el("input", { type: "checkbox", name: `group ${key}`, checked: view.has("group", key), onchange });
  const open = isOpenByKey.get(key) ?? (index === 0 || group.checked || chosenValues(key).length > 0);
  const details = el("details", { open, ontoggle: () => isOpenByKey.set(key, details.open) });
  fill(
    details,
    el("summary", {}, `${key} (${count})`),
    el("label", "check", group, `Group the ${tabKey() === "kernels" ? "kernels" : "graph"} by ${key}`),
    count > 2 * FIRST_VALUES && search,
    list,
  );
  return details;
}

function draw() {
  const labels =
    reply?.labels.filter(({ key, count }) => count > 1 || chosenValues(key).length || view.has("group", key)) ?? [];
  setPane("labels", { isOffered: labels.length > 0, count: view.getAll("label").length + view.getAll("group").length });
  fill(find("#labels > div"), ...labels.map(section));
}

export function startLabels() {
  const loader = new Loader((/** @type {NonNullable<typeof reply>} */ labels) => {
    reply = labels;
    draw();
  });
  onChangeAtRest(() => {
    draw();
    const hasNone = reply?.labels.length === 0 && boot.profile.metrics.length === 1;
    if (!hasNone) loader.load(apiPath("labels", SAMPLE_STAGES, { detail: "basic", limit: MAX_LOADED }));
  });
}
