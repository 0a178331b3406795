// Shows a preset's rules, and saves, edits and deletes a team's presets.

import { ApiError, get, send } from "../../common/api.js";
import { attempt, onSubmit, openDialog } from "../../common/dialog.js";
import { field, find } from "../../common/dom.js";
import { changeView, apiPath, toggledValues, view } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @import {Preset} from "../../common/types.js" */

/** Fetches the presets again. Keeps the revisions that a short link uses (`key@3`), which the server does not list. */
export async function reloadPresets() {
  /** @type {{presets: Preset[]}} */
  const { presets } = await get("/presets");
  const revisions = boot.presets.filter(
    ({ key }) => key.includes("@") && !presets.some((listed) => listed.key === key),
  );
  boot.presets = [...presets, ...revisions];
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
 * Throws if another preset has this name, unless the edited preset already had the name too.
 * @param {string} name
 * @param {Preset} edited
 */
function checkName(name, edited) {
  const isSame = (/** @type {Preset} */ preset) => preset.name.trim().toLowerCase() === name.trim().toLowerCase();
  const namesake = boot.presets.find(
    (preset) => isSame(preset) && preset.key !== edited.key && !preset.key.includes("@"),
  );
  if (namesake && !isSame(edited))
    throw new Error(
      `${namesake.built_in ? "a built-in" : "another team"} preset is called “${namesake.name}”; choose another name`,
    );
}

/** @param {Preset["filters"]} rules */
const formatRules = (rules) => rules.map((rule) => (Array.isArray(rule) ? JSON.stringify(rule) : rule));

/** @param {string} text */
function parseRules(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line, index) => {
    try {
      return line.trimStart().startsWith("[") ? JSON.parse(line) : line.trimStart();
    } catch {
      throw new Error(
        `rule ${index + 1} is not a whole list, such as \`["frame:kind:equal:python", "frame:file:contains:app"]\``,
      );
    }
  });
}

/**
 * @param {Preset} preset has no key if it is new
 * @param {(key: string | null) => void} onDone runs after a change, with null after a deletion
 */
export function openPreset(preset, onDone) {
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
  filters.value = formatRules(preset.filters).join("\n");
  filters.readOnly = hostOnly.disabled = !mayEdit;
  remove.hidden = !mayEdit || !preset.key;
  filters.setSelectionRange(0, 0);
  const dialog = openDialog("preset-dialog");
  let seenRevision = preset.revision;

  /**
   * Rewords a failure to save. After a conflict with someone else's edit, this also takes their revision, so that
   * saving again succeeds.
   * @param {unknown} error
   * @param {string} key
   */
  async function explainFailure(error, key) {
    if (!(error instanceof ApiError)) return error;
    if (error.code !== "changed")
      return new Error(error.message.replace(/^filters\[(\d+)\]/, (_, index) => `rule ${Number(index) + 1}`));
    await reloadPresets();
    const theirs = boot.presets.find((listed) => listed.key === key);
    if (!preset.key) return error;
    seenRevision = theirs?.revision;
    if (!theirs) return new Error("someone else has deleted this preset meanwhile. Save again to bring it back");
    const rules = formatRules(theirs.filters).map((rule) => `\`${rule}\``);
    return new Error(
      `someone else has saved this preset meanwhile, as “${theirs.name}” with ${rules.join(", ")}. Save again to replace that`,
    );
  }

  onSubmit(form, async () => {
    if (!mayEdit) return;
    await reloadPresets();
    checkName(name.value, preset);
    const key = preset.key || unusedKey(name.value);
    const body = {
      name: name.value,
      description: description.value,
      host_only: hostOnly.checked,
      filters: parseRules(filters.value),
    };
    /** @type {Record<string, string>} */
    const condition = seenRevision ? { "if-match": `"${seenRevision}"` } : { "if-none-match": "*" };
    await send("PUT", `/presets/${key}`, body, condition).catch(async (error) => {
      throw await explainFailure(error, key);
    });
    await reloadPresets();
    dialog.close();
    if (!preset.key) changeView({ filter: null, preset: toggledValues("preset", key, true) });
    onDone(key);
  });
  remove.onclick = () =>
    attempt(async () => {
      if (!confirm(`Delete “${preset.name}” for everyone?`)) return;
      await send("DELETE", `/presets/${preset.key}`);
      await reloadPresets();
      dialog.close();
      changeView({ preset: toggledValues("preset", preset.key, false) });
      onDone(null);
    });
}

/** @param {(key: string | null) => void} onDone */
export async function saveAsPreset(onDone) {
  // The view's own filters hold keys and versions, which mean nothing in another profile.
  const { filters } = await get(apiPath("rules", ["base"], { filter: view.getAll("filter") }));
  openPreset({ key: "", name: "", description: "", host_only: false, built_in: false, filters }, onDone);
}
