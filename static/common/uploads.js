// Uploads files one after another, each with its progress or the reason for its refusal.

import { messageOf } from "./dialog.js";
import { el, fill, withInlineCode } from "./dom.js";
import { isBinary } from "./files.js";
import { sendFile } from "./send_file.js";

/** @import {Profile, SymbolFile} from "./types.js" */

/** How many files are being sent, or are waiting to be sent. */
let pendingCount = 0;

export const isUploading = () => pendingCount > 0;

/**
 * @typedef {object} Uploads
 * @property {(Profile | null)[]} profiles null for a file that was refused
 * @property {(SymbolFile | null)[]} symbolFiles the binaries and debug files
 * @property {Refusal[]} refusals
 *
 * @typedef {{name: string, message: string}} Refusal
 */

/** @param {Refusal} refusal */
export const describeRefusal = ({ name, message }) => [
  el("strong", "clip", name),
  el("span", "muted", "Not opened"),
  el("p", "problem", ...withInlineCode(message)),
];

/** @param {SymbolFile} file */
function describeSymbols({ profiles, has_names: hasNames }) {
  const use = profiles ? `${profiles} stored ${profiles === 1 ? "profile" : "profiles"}` : "profiles that come later";
  return el(
    "span",
    "muted",
    `Symbols added for ${use}.${hasNames ? "" : " It is stripped, so add its debug file too."}`,
  );
}

/**
 * @param {HTMLElement} list gets an item for each file
 * @param {File[]} files
 * @param {(profile: Profile) => Node} renderActions makes the links or buttons beside a profile that is stored
 * @returns {Promise<Uploads>}
 */
export async function uploadAll(list, files, renderActions) {
  if (!pendingCount) fill(list);
  pendingCount += files.length;
  const areBinaries = await Promise.all(files.map(isBinary));
  const [binaries, others] = [true, false].map((kind) => files.filter((_, index) => areBinaries[index] === kind));
  /** @type {Refusal[]} */
  const refusals = [];
  const sendBinaries = binaries.map((file) => addItem(list, "symbols", file, describeSymbols, refusals));
  const sendProfiles = others.map((file) => addItem(list, "profiles", file, renderActions, refusals));
  // The symbols go first, so that the profiles open with their names.
  return { symbolFiles: await inTurn(sendBinaries), profiles: await inTurn(sendProfiles), refusals };
}

/**
 * @template T
 * @param {(() => Promise<T>)[]} sends
 */
async function inTurn(sends) {
  const replies = [];
  for (const send of sends) {
    replies.push(await send());
    pendingCount -= 1;
  }
  return replies;
}

/**
 * @template T
 * @param {HTMLElement} list
 * @param {"profiles" | "symbols"} route
 * @param {File} file
 * @param {(reply: T) => Node} renderReply
 * @param {Refusal[]} refusals gains an entry if the file is refused
 * @returns {() => Promise<T | null>} sends the file
 */
function addItem(list, route, file, renderReply, refusals) {
  const [progress, stage] = [el("progress", { value: 0, ariaLabel: file.name }), el("span", "muted", "Waiting")];
  const name = el("strong", "clip", file.name);
  const item = el("li", "card", name, el("span", "row", stage, progress));
  list.append(item);
  return async () => {
    try {
      const reply = await sendFile(route, file, ({ text, share }) => {
        stage.textContent = text;
        if (share === null) progress.removeAttribute("value");
        else progress.value = share;
      });
      fill(item, name, renderReply(reply));
      return reply;
    } catch (error) {
      const refusal = { name: file.name, message: messageOf(error) };
      refusals.push(refusal);
      fill(item, ...describeRefusal(refusal));
      return null;
    }
  };
}

// Leaving the page would cancel the remaining uploads. So during an upload, links open in a new tab, and the browser
// asks before it leaves the page in any other way.
addEventListener("click", ({ target }) => {
  const link = target instanceof Element && target.closest("a[href]:not([href^='#'], [download])");
  if (link instanceof HTMLAnchorElement) link.target = pendingCount ? "_blank" : "";
});
addEventListener("beforeunload", (event) => pendingCount && event.preventDefault());
