// The dialog that renames, tags, pins and deletes a profile.

import { get, send } from "./api.js";
import { attempt, onSubmit, openDialog } from "./dialog.js";
import { field, find } from "./dom.js";

/** @import {Profile} from "./types.js" */

/** @param {Profile} profile */
export const spellTags = ({ tags }) => Object.entries(tags).map((pair) => pair.join("="));

/** @param {string} text */
function parseTags(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const at = line.indexOf("=");
      if (at < 0) throw new Error(`the tag “${line}” is not KEY=VALUE`);
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }),
  );
}

/**
 * @param {string} id
 * @param {(profile: Profile | null) => void} done gets null after a deletion
 */
export async function editProfile(id, done) {
  /** @type {Profile} */
  const profile = await get(`/profiles/${id}`);
  const dialog = openDialog("edit-dialog");
  const form = find("form", HTMLFormElement, dialog);
  const [name, tags, pinned] = ["name", "tags", "pinned"].map((name) => field(form, name));
  name.value = profile.name;
  tags.value = spellTags(profile).join("\n");
  pinned.checked = profile.pinned;
  onSubmit(form, async () => {
    done(
      await send("PATCH", `/profiles/${id}`, { name: name.value, tags: parseTags(tags.value), pinned: pinned.checked }),
    );
  });
  field(form, "remove").onclick = () =>
    attempt(async () => {
      if (!confirm(`Delete “${profile.name}”? Links to it will stop working.`)) return;
      await send("DELETE", `/profiles/${id}`);
      dialog.close();
      done(null);
    });
}
