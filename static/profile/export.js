// Takes the view elsewhere: as a file, or as a command.

import { call, root } from "../common/api.js";
import { copyAndSay } from "../common/clipboard.js";
import { attempt } from "../common/dialog.js";
import { el, find } from "../common/dom.js";
import { openMenu } from "./menu.js";
import { currentTab } from "./tabs/index.js";
import { FRAMES, boot, pathTo } from "./view.js";

/** @import {Item} from "./menu.js" */

/** @param {string} path */
async function download(path) {
  if (!boot.bearer) return el("a", { href: `${root}/api/v1${path}`, download: "" }).click();
  // A link's code goes in a header, which a plain download cannot send.
  const reply = await call(path);
  const name = reply.headers.get("content-disposition")?.split("UTF-8''")[1] ?? "";
  const href = URL.createObjectURL(await reply.blob());
  el("a", { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function curl() {
  const token = boot.is_closed ? ` -H "Authorization: Bearer ${boot.bearer ?? "$EMBERVIEW_TOKEN"}"` : "";
  return `curl --compressed${token} '${`${boot.site}/api/v1${currentTab().path()}`.replaceAll("'", "%27")}'`;
}

/** @returns {Item[]} */
function items() {
  const stacks = pathTo("export", [...FRAMES, "invert", "focus", "group"]);
  const files = [
    ["SVG picture", `${stacks}&to=svg`],
    ["Folded stacks", `${stacks}&to=folded`],
    ["pprof", `${stacks}&to=pprof`],
    ["speedscope", `${stacks}&to=speedscope`],
    ...(boot.bearer ? [] : [["The original file", `/profiles/${boot.profile.id}/original`]]),
  ];
  const downloads = files.map(([label, path]) => /** @type {Item} */ ([label, () => attempt(() => download(path))]));
  return [...downloads, ["Copy as curl", () => copyAndSay(curl())]];
}

export function startExport() {
  find("#export").onclick = () => openMenu(items(), find("#export"));
  find("#csv").onclick = () => attempt(() => download(`${currentTab().path()}&format=csv`));
}
