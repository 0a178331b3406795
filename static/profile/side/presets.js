// The presets as switches, each with its effect on this profile.

import { button, el, fill, find } from "../../common/dom.js";
import { Loader } from "../loader.js";
import { announce, boot, change, onChangeAtRest, pathTo, toggled, view } from "../view.js";
import { openPreset, saveAsPreset } from "./preset_dialog.js";

/** @import {Effect, Preset} from "../../common/types.js" */

/** @type {Map<string, Effect> | null} */
let effects = null;
const mine = find("#mine", HTMLInputElement);

/** @param {number} share */
const rounded = (share) => (share < 0.005 ? "<1%" : `${Math.min(share < 1 ? 99 : 100, Math.round(share * 100))}%`);

/** @param {Effect | undefined} effect */
function describe(effect) {
  const parts = [
    effect?.hidden_share && `hides ${rounded(effect.hidden_share)} of frames`,
    effect?.dropped_share && `drops ${rounded(effect.dropped_share)} of the total`,
  ];
  return parts.filter(Boolean).join(", ") || (effect?.frames ? "no effect on this metric" : "");
}

/** @param {Preset} preset */
const touches = ({ key }) => Boolean(effects?.get(key)?.frames || effects?.get(key)?.dropped_share);

const hiders = () =>
  boot.presets.filter(({ key, built_in }) => built_in && effects?.get(key)?.hidden_share).map(({ key }) => key);

/** @param {Preset} preset */
function item(preset) {
  const { key, name, description } = preset;
  const onchange = () => change({ preset: toggled("preset", key, box.checked) });
  const box = el("input", {
    type: "checkbox",
    role: "switch",
    className: "switch",
    name: key,
    checked: view.has("preset", key),
    onchange,
  });
  const text = el(
    "span",
    {},
    key.includes("@") ? `${name} (as shared)` : name,
    el("small", {}, describe(effects?.get(key))),
  );
  const rules = button("⋯", () => openPreset(preset, refresh), "quiet icon small", `Rules of ${name}`);
  return el("li", {}, el("label", { className: "preset", title: description }, box, text), rules);
}

/** @type {Set<string>} a switch does not move to the other list while it is being used */
const listed = new Set();

function draw() {
  for (const preset of boot.presets)
    if (touches(preset) || !preset.built_in || (!effects && view.has("preset", preset.key))) listed.add(preset.key);
  const idle = boot.presets.filter(({ key }) => !listed.has(key));
  const idleOn = idle.filter(({ key }) => view.has("preset", key)).length;
  fill(find("#presets"), ...boot.presets.filter(({ key }) => listed.has(key)).map(item));
  fill(find("#idle-presets ul"), ...idle.map(item));
  find("#idle-presets").hidden = !effects;
  find("#idle-presets summary").textContent = `${idle.length} with no effect here${idleOn ? ` (${idleOn} on)` : ""}`;
  mine.disabled = !hiders().length;
  mine.checked = !mine.disabled && hiders().every((key) => view.has("preset", key));
}

const loader = new Loader((/** @type {{presets: Effect[]}} */ reply) => {
  effects = new Map(reply.presets.map((effect) => [effect.key, effect]));
  draw();
});

function refresh() {
  loader.reset();
  announce();
}

export function startPresets() {
  mine.onchange = () =>
    change({
      preset: [...view.getAll("preset").filter((key) => !hiders().includes(key)), ...(mine.checked ? hiders() : [])],
    });
  document.querySelector("#save-preset")?.addEventListener("click", () => saveAsPreset(refresh));
  onChangeAtRest(() => {
    draw();
    loader.load(
      pathTo("presets", ["metric"], {
        detail: "basic",
        preset: boot.presets.map(({ key }) => key).filter((key) => key.includes("@")),
      }),
    );
  });
}
