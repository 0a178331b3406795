// The Share dialog: a short link to the view, and the profile's other links.

import { get, send } from "../common/api.js";
import { copy } from "../common/clipboard.js";
import { attempt, openDialog } from "../common/dialog.js";
import { button, el, fill, find } from "../common/dom.js";
import { boot, spell, view } from "./view.js";

/** @import {Link} from "../common/types.js" */

const box = find("#link", HTMLInputElement);
/** @type {Link | null} made since the dialog opened, so a change of expiry replaces it */
let fresh = null;

async function copyLink() {
  box.select();
  find("#copied").textContent = (await copy(box.value))
    ? "The link is copied."
    : "Press Ctrl+C or ⌘C to copy the link.";
}

/** @param {string} url */
function present(url) {
  box.value = url;
  find("#loopback").hidden = !/^(localhost|.*\.localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
  return copyLink();
}

/** @returns {Promise<Link[]>} */
async function listLinks() {
  /** @type {{links: Link[]}} */
  const { links } = await get(`/profiles/${boot.profile.id}/links`);
  /** @param {Link} link */
  const revoke = async (link) => {
    await send("DELETE", `/links/${link.code}`);
    if (box.value === link.url) [box.value, find("#copied").textContent] = ["", "The link is revoked."];
    await listLinks();
  };
  const items = links.map((link) => {
    const when = link.expires_at
      ? `until ${new Date(link.expires_at).toLocaleString()}`
      : `made ${new Date(link.created_at).toLocaleDateString()}`;
    const text = decodeURIComponent(link.view.replaceAll("+", " ")) || "the whole profile";
    const anchor = el("a", { className: "grow clip", href: link.url, title: text }, text);
    return el(
      "li",
      {},
      anchor,
      el("span", "muted", when),
      button("Revoke", () => attempt(() => revoke(link)), "small danger"),
    );
  });
  find("#links summary").textContent = `Links to this profile (${links.length})`;
  fill(find("#links ul"), ...items);
  return links;
}

async function makeLink() {
  const seconds = Number(find("#expiry", HTMLSelectElement).value) || undefined;
  if (fresh) await send("DELETE", `/links/${fresh.code}`);
  fresh = null;
  const same = (await listLinks()).find(
    (link) => !seconds && !link.expires_at && link.profile === boot.profile.id && link.view === String(view),
  );
  /** @type {Link} */
  const link =
    same ??
    (fresh = await send("POST", "/links", { profile: boot.profile.id, view: String(view), expires_in: seconds }));
  await Promise.all([present(link.url), listLinks()]);
}

export function share() {
  fresh = null;
  box.value = find("#copied").textContent = "";
  openDialog("share-dialog");
  const page = boot.bearer ? `s/${boot.bearer}` : `p/${boot.profile.id}`;
  attempt(boot.may_change ? makeLink : () => present(`${boot.site}/${page}?${spell(view) || "names=2"}`));
}

export function startShare() {
  find("#share").onclick = share;
  find("#copy-link").onclick = copyLink;
  box.onfocus = () => box.select();
  document.querySelector("#expiry")?.addEventListener("change", () => attempt(makeLink));
}
