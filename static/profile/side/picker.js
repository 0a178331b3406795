// Narrows the view to chosen kernels. The choice is one filter on their keys.

import { breakable, el, fill, find, highlighted } from "../../common/dom.js";
import { deviceMetric } from "../actions.js";
import { withoutSourceLineFilters } from "../source_lines.js";
import { formatPercent } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { changeView, nameLevel, onChangeAtRest, apiPath, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { choice } from "./choice.js";
import { parseFilter } from "./filters.js";
import { setPane } from "./panes.js";

/** @import {Kernel, Table} from "../../common/types.js" */

const section = find("#picker");
const input = find("input", HTMLInputElement, section);
/** @type {Table<Kernel> | null} */
let reply = null;
/** @type {Set<string>} the keys of all kernels listed so far, to tell this filter from a filter on a host function */
const kernelKeys = new Set();

/** Finds the picker's filter in the view. Gives its keys, their name level, and the view's other filters. */
function currentChoice() {
  const filter = view.getAll("filter").find((text) => {
    const { action, level, value } = parseFilter(text);
    return action === "stack:" && level && (value.includes(",") || kernelKeys.has(value));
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
  const items = rows.map(({ key, name, total }) => {
    // If the typed text is far into the name, the name's start is cut off, so that the typed text stays in sight.
    const at = input.value ? name.toLowerCase().indexOf(input.value.toLowerCase()) : 0;
    const excerpt = (at > 40 ? `…${name.slice(at - 24)}` : name).slice(0, 240);
    const text = highlighted(excerpt, input.value).flatMap(breakable);
    return choice(
      { id: key, text, title: name, note: formatPercent(total, whole), checked: keys.includes(key) },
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

const loader = new Loader((/** @type {Table<Kernel>} */ kernels) => {
  reply = kernels;
  for (const { key } of kernels.rows) kernelKeys.add(key);
  update();
});

function update() {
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
