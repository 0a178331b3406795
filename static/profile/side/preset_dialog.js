// Shows a preset's rules, and saves, edits and deletes a team's own.

import { get, send } from "../../common/api.js";
import { attempt, onSubmit, openDialog } from "../../common/dialog.js";
import { field, find } from "../../common/dom.js";
import { boot, change, toggled, view } from "../view.js";

/** @import {Preset} from "../../common/types.js" */

async function reloadPresets() {
  boot.presets = [...(await get("/presets")).presets, ...boot.presets.filter(({ key }) => key.includes("@"))];
}

/** @param {string} name */
function unusedKey(name) {
  const stem =
    name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "_")
      .replace(/^_|_$/g, "")
      .slice(0, 56) || "preset";
  let key = stem;
  for (let number = 2; boot.presets.some((preset) => preset.key === key); number++) key = `${stem}_${number}`;
  return key;
}

/**
 * @param {Preset} preset has no key if it is new
 * @param {() => void} done runs after a change
 */
export function openPreset(preset, done) {
  const mayEdit = boot.may_change && !preset.built_in && !preset.key.includes("@");
  const form = find("#preset-dialog form", HTMLFormElement);
  const [name, description, filters, hostOnly, remove] = ["name", "description", "filters", "host_only", "remove"].map(
    (name) => field(form, name),
  );
  find("#preset-title").textContent = preset.key ? preset.name : "Save the filters as a preset";
  find("#preset-about").textContent = mayEdit
    ? "Everyone on this server gets it. Short links keep the rules that they were made with."
    : preset.description;
  for (const part of form.querySelectorAll("[data-edit]")) part.toggleAttribute("hidden", !mayEdit);
  [name.value, description.value, hostOnly.checked] = [preset.name, preset.description, preset.host_only];
  filters.value = preset.filters.map((entry) => (Array.isArray(entry) ? JSON.stringify(entry) : entry)).join("\n");
  filters.readOnly = hostOnly.disabled = !mayEdit;
  remove.hidden = !mayEdit || !preset.key;
  filters.setSelectionRange(0, 0);
  const dialog = openDialog("preset-dialog");
  onSubmit(form, async () => {
    if (!mayEdit) return;
    await reloadPresets();
    const key = preset.key || unusedKey(name.value);
    const entries = filters.value
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => (line.startsWith("[") ? JSON.parse(line) : line));
    await send("PUT", `/presets/${key}`, {
      name: name.value,
      description: description.value,
      host_only: hostOnly.checked,
      filters: entries,
    });
    await reloadPresets();
    // The address stays the same when the rules change, so nothing else would ask again.
    if (preset.key && view.has("preset", key)) return location.reload();
    if (!preset.key) change({ filter: null, preset: toggled("preset", key, true) });
    done();
  });
  remove.onclick = () =>
    attempt(async () => {
      if (!confirm(`Delete “${preset.name}” for everyone?`)) return;
      await send("DELETE", `/presets/${preset.key}`);
      await reloadPresets();
      dialog.close();
      change({ preset: toggled("preset", preset.key, false) });
      done();
    });
}

/** @param {() => void} done */
export function saveAsPreset(done) {
  openPreset(
    { key: "", name: "", description: "", host_only: false, built_in: false, filters: view.getAll("filter") },
    done,
  );
}
