// The presets as switches, each with its effect on this profile.

import { attempt, toast } from "../../common/dialog.js";
import { button, el, fill, find } from "../../common/dom.js";
import { Loader, invalidateReplies, onUnknownPreset } from "../state/loader.js";
import { amendView, announceChange, changeView, onChangeAtRest, apiPath, toggledValues, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { filterInWords } from "./filter_words.js";
import { openPreset, reloadPresets, saveAsPreset } from "./preset_dialog.js";

/** @import {Effect, Preset} from "../../common/types.js" */

const ONLY_MY_CODE = "only_my_code";
/** @type {Map<string, Effect> | null} */
let effects = null;

/** @param {number} share */
const roundedPercent = (share) =>
  share < 0.005 ? "<1%" : `${Math.min(share < 1 ? 99 : 100, Math.round(share * 100))}%`;

/** @param {Effect | undefined} effect */
function describe(effect) {
  const parts = [
    effect?.hidden_share && `hides ${roundedPercent(effect.hidden_share)} of frames`,
    effect?.dropped_share && `drops ${roundedPercent(effect.dropped_share)} of the total`,
  ];
  if (effect?.is_of_base && parts.some(Boolean)) parts.push("in the base");
  return parts.filter(Boolean).join(", ") || (effect?.frames ? "no effect on this metric" : "");
}

/** @param {Preset} preset */
const affectsProfile = ({ key }) => Boolean(effects?.get(key)?.frames || effects?.get(key)?.dropped_share);

/** @param {string} key */
const toggle = (key) => changeView({ preset: toggledValues("preset", key, !view.has("preset", key)) });

export const toggleOnlyMyCode = () => toggle(ONLY_MY_CODE);

/** @param {Preset & {filter?: string}} preset an HTML file has its filters as presets */
function presetItem(preset) {
  const { key, name, description, built_in: isBuiltIn } = preset;
  const box = el("input", {
    type: "checkbox",
    role: "switch",
    className: "switch",
    name: key,
    checked: view.has("preset", key),
    onchange: () => toggle(key),
    ...(key === ONLY_MY_CODE && { id: "mine" }),
  });
  const hasNamesake =
    !isBuiltIn && boot.presets.some((other) => other.built_in && other.name.toLowerCase() === name.toLowerCase());
  const title = key.includes("@") ? `${name} (as shared)` : hasNamesake ? `${name} (your team’s)` : name;
  const effect = describe(effects?.get(key)) || (effects && key === ONLY_MY_CODE ? "hides nothing here" : "");
  const text = el("span", {}, ...(preset.filter ? filterInWords(preset.filter) : [title]), el("small", {}, effect));
  const rules =
    boot.form !== "file" && button("⋯", () => openPreset(preset, refresh), "quiet icon small", `Rules of ${name}`);
  return el("li", {}, el("label", { className: "preset", title: description }, box, text), rules);
}

/**
 * The presets in the main list, as opposed to the folded list of presets with no effect. A key is never removed, so a
 * switch does not jump to the folded list while someone is using it.
 * @type {Set<string>}
 */
const mainListKeys = new Set();

function draw() {
  const others = boot.presets.filter(({ key }) => key !== ONLY_MY_CODE);
  for (const preset of others)
    if (affectsProfile(preset) || !preset.built_in || (!effects && view.has("preset", preset.key)))
      mainListKeys.add(preset.key);
  const withoutEffect = others.filter(({ key }) => !mainListKeys.has(key));
  const onCount = withoutEffect.filter(({ key }) => view.has("preset", key)).length;
  fill(find("#my-code"), ...boot.presets.filter(({ key }) => key === ONLY_MY_CODE).map(presetItem));
  fill(find("#presets"), ...others.filter(({ key }) => mainListKeys.has(key)).map(presetItem));
  fill(find("#idle-presets ul"), ...withoutEffect.map(presetItem));
  find("#idle-presets").hidden = !effects;
  find("#idle-presets summary").textContent =
    `${withoutEffect.length} with no effect here${onCount ? ` (${onCount} on)` : ""}`;
}

const loader = new Loader((/** @type {{presets: Effect[]}} */ reply) => {
  effects = new Map(reply.presets.map((effect) => [effect.key, effect]));
  draw();
});

/** @param {string | null} key of the preset that was saved */
function refresh(key) {
  // The address stays the same when a preset's rules change, so the loaders must be told to fetch again.
  invalidateReplies();
  announceChange();
  find(key ? `#side [name="${key}"]` : "#add-filter").focus();
}

/** The view may name a deleted preset, either after Back or because someone else has deleted it. */
async function dropDeletedPresets() {
  await reloadPresets();
  const isKnown = (/** @type {string} */ key) => boot.presets.some((preset) => preset.key === key);
  const deleted = view.getAll("preset").filter((key) => !isKnown(key));
  if (!deleted.length) return;
  amendView({ preset: view.getAll("preset").filter(isKnown) });
  toast(`The preset ${deleted.join(", ")} has been deleted, so this view is shown without it.`, 8);
}

export function startPresets() {
  document.querySelector("#save-preset")?.addEventListener("click", () => attempt(() => saveAsPreset(refresh)));
  onUnknownPreset(() => attempt(dropDeletedPresets));
  onChangeAtRest(() => {
    draw();
    const revisions = boot.presets.map(({ key }) => key).filter((key) => key.includes("@"));
    loader.load(apiPath("presets", ["metric", "base", "own"], { detail: "basic", preset: revisions }));
  });
}
