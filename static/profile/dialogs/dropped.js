// What is dropped on a profile's page: its source, its binaries, or another profile to open or to compare with.

import { root } from "../../common/api.js";
import { isCapture, openWithCaptures } from "../../common/captures.js";
import { attempt, openDialog } from "../../common/dialog.js";
import { button, el, find } from "../../common/dom.js";
import { filesBelow, onDrop } from "../../common/files.js";
import { uploadAll } from "../../common/uploads.js";
import { compareWith, isChoosingBase, uploadBase } from "./compare.js";
import { attachSources, findSources } from "../source/attach.js";
import { shownFile } from "../source/index.js";
import { boot } from "../state/boot.js";

/** @import {Profile, SymbolFile} from "../../common/types.js" */

/** @param {Profile} profile */
function renderActions({ id }) {
  const compare = () => compareWith(id).then(() => find("#dropped-dialog", HTMLDialogElement).close());
  return el(
    "span",
    "row",
    el("a", { className: "button small", href: `${root}/p/${id}` }, "Open"),
    button("Use as the base", () => attempt(compare)),
  );
}

/**
 * @param {File[]} files
 * @param {FileSystemDirectoryEntry[]} folders
 */
async function receive(files, folders) {
  if (isChoosingBase() && files.length === 1) return uploadBase(files);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const looseFiles = files.filter((file) => !folders.some(({ name }) => name === file.name));
  const localFiles = looseFiles.map((file) => ({ path: file.name, open: async () => file }));
  const sources = boot.has_lines ? await findSources([...localFiles, ...(await filesBelow(folders))], shownFile) : [];
  if (sources.length || folders.length) await attachSources(sources);
  const others = looseFiles.filter((_, index) => !sources.some(({ local }) => local === localFiles[index]));
  if (!others.length) return;

  const list = find("ul", HTMLElement, openDialog("dropped-dialog"));
  const { profiles, symbolFiles } = await uploadAll(list, others, renderActions);
  if (!profiles.length && !symbolFiles.includes(null)) await showWithNewSymbols(symbolFiles);
  if (profiles.length && boot.has_kernels) await lendCaptures(profiles.filter((profile) => profile !== null));
}

/** @param {Profile[]} dropped */
async function lendCaptures(dropped) {
  const [isOwnCapture, ...areCaptures] = await Promise.all([boot.profile, ...dropped].map(isCapture));
  if (!isOwnCapture && dropped.length && areCaptures.every(Boolean)) await openWithCaptures([boot.profile], dropped);
}

/** @param {(SymbolFile | null)[]} symbolFiles */
async function showWithNewSymbols(symbolFiles) {
  const missing = boot.profile.missing_symbols ?? [];
  const isWanted = (/** @type {SymbolFile | null} */ file) => Boolean(file?.profiles);
  if (symbolFiles.some(isWanted)) return location.reload();
  const namesake = missing.find(({ path }) => symbolFiles.some((file) => path.endsWith(`/${file?.name}`)));
  const recorded = namesake?.build_id ? ` ${namesake.path} was recorded with the build id ${namesake.build_id}.` : "";
  throw new Error(`this profile has no such build, so the symbols are not used.${recorded}`);
}

export function startDropped() {
  if (boot.may_change)
    onDrop("Drop source files, binaries, or another profile", (...dropped) => attempt(() => receive(...dropped)));
}
