// Exports what the open tab shows, as a file or as a curl command.

import { callApi, root } from "../../common/api.js";
import { copyWithToast } from "../../common/clipboard.js";
import { attempt, onSubmit, openDialog } from "../../common/dialog.js";
import { el, field, find } from "../../common/dom.js";
import { openMenu } from "../controls/menu.js";
import { currentTab } from "../tabs/index.js";
import { GRAPH_STAGES, apiPath, tabKey } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @import {MenuItem} from "../controls/menu.js" */

const FORMATS = {
  svg: "SVG picture",
  folded: "Folded stacks",
  pprof: "pprof",
  speedscope: "speedscope",
  dot: "Call graph, for Graphviz",
};

/**
 * Fetches a file and then saves it. A plain download link could not report a failure, or send a short link's code.
 * @param {string} path
 */
async function download(path) {
  const reply = await callApi(path);
  const name = reply.headers.get("content-disposition")?.split("UTF-8''")[1] ?? "";
  const href = URL.createObjectURL(await reply.blob());
  el("a", { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * The original may be too large to hold in the page. So the page only checks that the request succeeds, and then leaves
 * the download to the browser.
 */
async function downloadOriginal() {
  const [path, request] = [`/profiles/${boot.profile.id}/original`, new AbortController()];
  await callApi(path, { signal: request.signal });
  request.abort();
  el("a", { href: `${root}/api/v1${path}`, download: "" }).click();
}

function curlCommand() {
  const token = boot.is_closed ? ` -H "Authorization: Bearer ${boot.bearer ?? "$EMBERVIEW_TOKEN"}"` : "";
  return `curl --compressed${token} '${`${boot.site}/api/v1${currentTab().path()}`.replaceAll("'", "%27")}'`;
}

/** @returns {MenuItem[]} */
function menuItems() {
  const stacks = apiPath(
    "export",
    tabKey() === "flamegraph" ? [...GRAPH_STAGES, "window"] : GRAPH_STAGES,
    currentTab().exportParams?.(),
  );
  /** @type {MenuItem[]} */
  const files = Object.entries(FORMATS).map(([format, label]) => ({
    label,
    action: () => attempt(() => download(`${stacks}&format=${format}`)),
  }));
  return [
    { label: "One HTML file…", action: () => openDialog("html-dialog") },
    ...files,
    { label: "The original file", action: boot.bearer ? null : () => attempt(downloadOriginal) },
    { label: "Copy as curl", action: () => copyWithToast(curlCommand()) },
  ];
}

/** @param {boolean} omitsHidden */
function htmlPath(omitsHidden) {
  const ofPage = ["search", "window", "unfold", "frame", "tab", "sort", "reverse", "by", "note", "peak"];
  const extra = { ...currentTab().exportParams?.(), format: "html", omit_hidden: String(omitsHidden) };
  return apiPath("export", [...GRAPH_STAGES, ...ofPage], extra);
}

export function startExport() {
  const form = find("#html-dialog form", HTMLFormElement);
  onSubmit(form, () => download(htmlPath(field(form, "omit_hidden").checked)));
  find("#export").onclick = () => openMenu(menuItems(), find("#export"));
  find("#csv").onclick = () => attempt(() => download(`${currentTab().path()}&format=csv`));
}
