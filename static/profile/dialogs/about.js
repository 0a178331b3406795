// The menu behind the profile's name: what the recorder says about the profile, and ways to edit the profile.

import { get, root, send } from "../../common/api.js";
import { toQueryString } from "../../common/query.js";
import { attempt, openDialog, toast } from "../../common/dialog.js";
import { fill, find, term } from "../../common/dom.js";
import { editProfile, formatTags } from "../../common/editor.js";
import { openMenu } from "../controls/menu.js";
import { view } from "../state/view.js";
import { boot } from "../state/boot.js";

/**
 * @import {Profile} from "../../common/types.js"
 * @import {MenuItem} from "../controls/menu.js"
 */

async function showAbout() {
  /** @type {Profile} */
  const profile = boot.bearer ? boot.profile : await get(`/profiles/${boot.profile.id}?detail=verbose`);
  const facts = [
    ["Name", profile.name],
    ["Format", profile.format],
    ["Added", new Date(profile.created_at).toLocaleString()],
    ["Tags", formatTags(profile).join(", ")],
    ["Devices", profile.devices.join(", ")],
    ...profile.warnings.map((warning) => ["Warning", warning]),
    ...Object.entries(profile.metadata ?? {}),
  ];
  fill(
    find(".terms", HTMLElement, openDialog("about-dialog")),
    ...facts.flatMap(([name, text]) => (text ? term(name, text) : [])),
  );
}

/** @param {Profile | null} profile null if it was deleted */
function showEdit(profile) {
  if (!profile) return location.assign(`${root}/`);
  boot.profile = profile;
  find("#about").textContent = profile.name;
  document.title = `${profile.name} · emberview`;
}

/** @returns {MenuItem[]} */
function profileItems() {
  const { id } = boot.profile;
  const keepView = () =>
    send("PATCH", `/profiles/${id}`, { view: toQueryString(view) }).then(() => toast("The list now opens this view."));
  /** @type {MenuItem[]} */
  const changes = [
    { label: "Rename, tag or delete", action: () => attempt(() => editProfile(id, showEdit)) },
    { label: "Always open on this view", action: () => attempt(keepView) },
  ];
  return [{ label: "About this recording", action: () => attempt(showAbout) }, ...(boot.may_change ? changes : [])];
}

export function startAbout() {
  find("#about").onclick = () => openMenu(profileItems(), find("#about"));
}
