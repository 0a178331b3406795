// The Share dialog. Opening it changes nothing: making, copying, changing and revoking a link each take a click.

import { get, send } from "../../common/api.js";
import { copy } from "../../common/clipboard.js";
import { attempt, onSubmit, openDialog } from "../../common/dialog.js";
import { button, el, fill, find } from "../../common/dom.js";
import { addressWith, amendView, onChange, queryOf, view, tabs } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @import {Link} from "../../common/types.js" */

const NEVER_EXPIRES = "Never expires";
/** @type {{text: string, seconds: number | null}[]} */
const EXPIRIES = [
  { text: NEVER_EXPIRES, seconds: null },
  { text: "Expires in an hour", seconds: 3600 },
  { text: "Expires in a day", seconds: 86_400 },
  { text: "Expires in a week", seconds: 604_800 },
  { text: "Expires in 30 days", seconds: 2_592_000 },
];
const LOOPBACK = /^(localhost|.*\.localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])$/;

const linkBox = find("#link", HTMLInputElement);
const status = find("#copied");

const expiryOptions = () => EXPIRIES.map(({ text, seconds }) => el("option", { value: String(seconds) }, text));

/** @param {string} time */
const localTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/**
 * @param {string} url is empty while there is no link to show
 * @param {{isShort?: boolean, terms?: string}} [about] Only a short link has a picture and a compact form.
 */
function showLink(url, { isShort = false, terms = "" } = {}) {
  linkBox.value = url;
  find("#link-row").hidden = !url;
  find("#link-terms").textContent = terms;
  find("#link-terms").hidden = !terms;
  find("#snippets").hidden = !isShort;
  if (!isShort) return;
  const [short, ownQuery] = url.split("?");
  const title = boot.profile.name.replace(/[\\[\]<>*_`&]/g, "\\$&");
  const query = ownQuery ? `?${ownQuery}` : "";
  find("#link-markdown", HTMLInputElement).value = `[![${title}](${short}/graph.svg${query})](${url})`;
  const attribute = (/** @type {string} */ text) => text.replace(/[&"<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const address = attribute(`${short}/embed${query}`);
  find("#link-iframe", HTMLInputElement).value =
    `<iframe src="${address}" title="${attribute(boot.profile.name)}" width="100%" height="560"></iframe>`;
}

/**
 * @param {HTMLInputElement} box
 * @param {string} noun
 */
async function copyFrom(box, noun) {
  box.select();
  status.textContent = (await copy(box.value)) ? `The ${noun} is copied.` : `Press Ctrl+C or ⌘C to copy the ${noun}.`;
}

/** @param {Link} link */
const expiryOf = (link) => (link.expires_at ? `Expires ${localTime(link.expires_at)}` : NEVER_EXPIRES);

/** @param {Link} link */
function showShortLink(link) {
  const source = link.source ? "Shows the source files." : "Shows no source files.";
  showLink(link.url, { isShort: true, terms: `${expiryOf(link)}. ${boot.has_lines && boot.is_closed ? source : ""}` });
}

/** @param {Link} link */
function copyLink(link) {
  showShortLink(link);
  return copyFrom(linkBox, "link");
}

/** @param {Link} link */
function opensThisView(link) {
  // A link names each team preset with its revision, as in `key@3`. The view needs the same form to be compared.
  const withRevisions = [...view].map(([name, value]) => {
    const revision = name === "preset" && boot.presets.find(({ key }) => key === value)?.revision;
    return [name, revision && !value.includes("@") ? `${value}@${revision}` : value];
  });
  const ofLink = new URLSearchParams(link.view);
  ofLink.delete("names", "2");
  return link.profile === boot.profile.id && String(ofLink) === String(new URLSearchParams(withRevisions));
}

/** @param {Link} link */
function describe(link) {
  const params = new URLSearchParams(link.view);
  const presetName = (/** @type {string} */ key) =>
    boot.presets.find((preset) => preset.key === key.split("@")[0])?.name ?? key;
  const filters = params.getAll("filter").length;
  const parts = [
    link.profile !== boot.profile.id && "Another profile, with this one as its base",
    tabs.find(({ key }) => key === params.get("tab"))?.name ?? "Flame graph",
    link.profile === boot.profile.id && params.has("base") && "compared",
    params.get("metric"),
    ...params.getAll("preset").map(presetName),
    filters > 0 && `${filters} filter${filters > 1 ? "s" : ""}`,
    ...params.getAll("label"),
    params.has("names") && `names ${params.get("names")}`,
    params.get("invert") === "true" && "inverted",
    params.has("focus") && "zoomed",
    (params.has("from") || params.has("to")) && "a time range",
    params.has("search") && `“${params.get("search")}”`,
    params.has("note") && `note: ${params.get("note")}`,
    link.source && "with source files",
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * A choice with the pointer is saved at once. A key changes a closed list at every press, so that choice waits for Save.
 * @param {Link} link
 */
function expiryControls(link) {
  let isByKeyboard = false;
  const save = () =>
    attempt(async () => {
      const body = { expires_in: JSON.parse(select.value) };
      // Until the server has answered, the list shows what the server has.
      [select.value, saveButton.hidden, status.textContent] = ["", true, ""];
      select.focus();
      /** @type {Link} */
      const changed = await send("PATCH", `/links/${link.code}`, body);
      if (linkBox.value === link.url) showShortLink(changed);
      status.textContent = "The expiry is changed. The link stays the same.";
      await listLinks();
    });
  const saveButton = Object.assign(button("Save", save, "small primary"), { hidden: true });
  const select = el(
    "select",
    {
      name: `expiry ${link.code}`,
      ariaLabel: `Expiry of the link ${link.code}`,
      onkeydown: () => (isByKeyboard = true),
      onpointerdown: () => (isByKeyboard = false),
      onchange: () => (isByKeyboard || !select.value ? (saveButton.hidden = !select.value) : save()),
    },
    el("option", { value: "" }, expiryOf(link)),
    ...expiryOptions(),
  );
  return [select, saveButton];
}

/** @param {Link} link */
async function revoke(link) {
  status.textContent = "";
  await send("DELETE", `/links/${link.code}`);
  if (linkBox.value === link.url) showLink("");
  status.textContent = "The link is revoked.";
  await listLinks();
  // A key that is still held must not press another button.
  find("#share-title").focus();
}

/** @param {Link} link */
function linkItem(link) {
  const title = el("a", { className: "clip", href: link.url, title: describe(link) }, describe(link));
  const facts = el("span", "muted clip", `/s/${link.code} · made ${localTime(link.created_at)}`);
  const copyButton = button("Copy", () => copyLink(link));
  const revokeButton = button("Revoke", () => attempt(() => revoke(link)), "small danger");
  return el(
    "li",
    {},
    el("div", "about", el("div", "row nowrap", opensThisView(link) && el("span", "tag", "this view"), title), facts),
    el(
      "div",
      "row nowrap",
      ...expiryControls(link),
      Object.assign(copyButton, { name: `copy ${link.code}` }),
      revokeButton,
    ),
  );
}

/** @returns {Promise<Link[]>} */
async function listLinks() {
  /** @type {{links: Link[]}} */
  const { links } = await get(`/profiles/${boot.profile.id}/links`);
  find("#links").hidden = !links.length;
  find("#links h3").textContent = `Links to this profile (${links.length})`;
  fill(find("#links ul"), ...links.map(linkItem));
  return links;
}

async function createLink() {
  const expires_in = JSON.parse(find("#expiry", HTMLSelectElement).value);
  const source = Boolean(document.querySelector("#share-source:checked"));
  /** @type {Link} */
  const link = await send("POST", "/links", { profile: boot.profile.id, view: String(view), expires_in, source });
  await Promise.all([copyLink(link), listLinks()]);
}

/** The controls are for the next link, so a link that was made with other settings must not stand under them. */
function putLinkAway() {
  if (!linkBox.value) return;
  showLink("");
  status.textContent = "These settings apply to the next link that you create. The links below are unchanged.";
}

/** Whoever cannot make a link passes on the page's own address. */
function showOwnAddress() {
  const page = boot.bearer ? `s/${boot.bearer}` : `p/${boot.profile.id}`;
  showLink(boot.may_change ? "" : `${boot.site}/${page}?${queryOf(view)}`, { isShort: Boolean(boot.bearer) });
}

function share() {
  find("#note", HTMLInputElement).value = view.get("note") ?? "";
  showOwnAddress();
  status.textContent = "";
  find("#loopback").hidden = !LOOPBACK.test(new URL(boot.site).hostname);
  openDialog("share-dialog");
  if (boot.may_change) attempt(listLinks);
}

/** The embedded page leads to the same view on the short link's own page. */
export function startLinkToWholePage() {
  const link = find("#open-whole", HTMLAnchorElement);
  onChange(() => (link.href = `${boot.site}/s/${boot.bearer}${addressWith({})}`));
}

/**
 * The first click of a double click moves what is under the pointer, so the second may land on another link's button.
 * @param {MouseEvent} event
 */
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement || event.target instanceof HTMLAnchorElement))
    return;
  event.preventDefault();
  event.stopPropagation();
}

export function startShare() {
  find("#share-dialog").addEventListener("click", ignoreRepeatedClick, { capture: true });
  find("#share").onclick = share;
  for (const [id, noun] of Object.entries({ link: "link", "link-markdown": "Markdown", "link-iframe": "HTML" })) {
    const box = find(`#${id}`, HTMLInputElement);
    box.onfocus = () => box.select();
    find(`#${id} + button`).onclick = () => copyFrom(box, noun);
  }
  const note = find("#note", HTMLInputElement);
  note.onchange = () => amendView({ note: note.value.trim() });
  note.addEventListener("change", boot.may_change ? putLinkAway : showOwnAddress);
  if (!boot.may_change) return;
  fill(find("#expiry"), ...expiryOptions());
  find("#new-link").onchange = putLinkAway;
  onSubmit(find("#new-link", HTMLFormElement), createLink, { staysOpen: true });
}
