// Narrows the view to chosen kernels. The choice is one filter on their keys.

import { breakable, el, fill, find, highlighted } from "../../common/dom.js";
import { deviceMetric } from "../actions.js";
import { withoutSourceLineFilters } from "../source_lines.js";
import { formatPercent } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { changeView, nameLevel, onChangeAtRest, apiPath, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { choice } from "./choice.js";
import { parseFilter } from "./filter_words.js";
import { setPane } from "./panes.js";

/** @import {Kernel, Table} from "../../common/types.js" */

const section = find("#picker");
const input = find("input", HTMLInputElement, section);
/** @type {Table<Kernel> | null} */
let reply = null;
/** @type {Map<string, string>} the names of all kernels so far, by key. They tell this filter from one on a host function. */
const kernelNames = new Map();

/** Finds the picker's filter in the view. Gives its keys, their name level, and the view's other filters. */
function currentChoice() {
  const filter = view.getAll("filter").find((text) => {
    const { action, level, value } = parseFilter(text);
    return action === "stack:" && level && (value.includes(",") || kernelNames.has(value));
  });
  const parsed = filter ? parseFilter(filter) : null;
  return {
    others: view.getAll("filter").filter((text) => text !== filter),
    names: parsed?.level ?? nameLevel(),
    keys: parsed?.value.split(",") ?? [],
  };
}

/**
 * @param {string} key
 * @param {boolean} isOn
 */
function choose(key, isOn) {
  const { others: otherFilters, names, keys } = currentChoice();
  const chosen = [...keys.filter((old) => old !== key), ...(isOn ? [key] : [])];
  const filter = [...otherFilters, chosen.length ? `stack:key${names}:equal:${chosen}` : ""];
  // Samples of host time never have a kernel in their stack, so choosing a kernel also switches to a device metric.
  changeView({ filter, ...(isOn && { metric: deviceMetric() }) });
}

function draw() {
  if (!reply) return;
  const [{ rows, count, matched: whole }, { keys }] = [reply, currentChoice()];
  const unlisted = keys.filter((key) => kernelNames.has(key) && !input.value && !rows.some((row) => row.key === key));
  const picked = unlisted.map((key) => ({ key, name: kernelNames.get(key) ?? "", total: null }));
  const items = [...picked, ...rows].map(({ key, name, total }) => {
    // If the typed text is far into the name, the name's start is cut off, so that the typed text stays in sight.
    const at = input.value ? name.toLowerCase().indexOf(input.value.toLowerCase()) : 0;
    const excerpt = (at > 40 ? `…${name.slice(at - 24)}` : name).slice(0, 240);
    const text = highlighted(excerpt, input.value).flatMap(breakable);
    return choice(
      {
        id: key,
        text,
        title: name,
        note: total === null ? "–" : formatPercent(total, whole),
        checked: keys.includes(key),
      },
      (isOn) => choose(key, isOn),
    );
  });
  const note = !count
    ? input.value
      ? `No kernel’s name holds “${input.value}”.`
      : "The filters leave no kernel."
    : count > rows.length && `and ${count - rows.length} more; type to narrow`;
  fill(find("ul", HTMLElement, section), ...items, note && el("li", "muted", note));
}

/** @param {Table<Kernel>} kernels */
function learnNames({ rows }) {
  for (const { key, name } of rows) kernelNames.set(key, name);
  update();
}

const loader = new Loader((/** @type {Table<Kernel>} */ kernels) => learnNames((reply = kernels)));
/** Finds the picked kernels in the whole profile, since a range or a label may leave them out of the list. */
const pickedLoader = new Loader(learnNames);

function update() {
  const isOnKeys = (/** @type {string} */ text) => /^stack:key\w+:equal:/.test(text);
  const candidate = view.getAll("filter").findLast(isOnKeys);
  if (candidate) {
    const [filter, names] = [candidate.replace("stack:", "frame:"), parseFilter(candidate).level];
    pickedLoader.load(apiPath("kernels", ["base"], { filter, names, limit: 0 }));
  }
  setPane("picker", { isOffered: true, count: currentChoice().keys.length });
  draw();
  const filter = currentChoice().others.filter(
    (text) => text.startsWith("stack:") || withoutSourceLineFilters().includes(text),
  );
  loader.load(
    apiPath("kernels", ["preset", "selection", "base"], {
      filter,
      names: currentChoice().names,
      q: input.value,
      limit: 40,
    }),
  );
}

export function startPicker() {
  if (!boot.has_kernels) return;
  input.oninput = update;
  onChangeAtRest(update);
}
