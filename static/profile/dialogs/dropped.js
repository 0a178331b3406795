// What is dropped on a profile's page: its source, its binaries, or another profile to open or to compare with.

import { get, root } from "../../common/api.js";
import { isCapture, openWithCaptures } from "../../common/captures.js";
import { attempt, openDialog } from "../../common/dialog.js";
import { button, el, find } from "../../common/dom.js";
import { filesBelow, isBinary, onDrop } from "../../common/files.js";
import { uploadAll } from "../../common/uploads.js";
import { compareWith, isChoosingBase, uploadBase } from "./compare.js";
import { attachSources, findSources } from "../source/attach.js";
import { shownFile } from "../source/index.js";
import { isSourceMap, openWithMaps } from "../source/maps.js";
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
  if (files.some(isSourceMap)) return openWithMaps(files.filter(isSourceMap));
  const looseFiles = files.filter((file) => !folders.some(({ name }) => name === file.name));
  const localFiles = looseFiles.map((file) => ({ path: file.name, open: async () => file }));
  const sources = boot.has_lines ? await findSources([...localFiles, ...(await filesBelow(folders))], shownFile) : [];
  if (sources.length || folders.length) await attachSources(sources);
  const others = looseFiles.filter((_, index) => !sources.some(({ local }) => local === localFiles[index]));
  if (!others.length) return;

  const list = find("ul", HTMLElement, openDialog("dropped-dialog"));
  const before = (await Promise.all(others.map(isBinary))).includes(true) ? await heaviestLines() : "";
  const { profiles, symbolFiles } = await uploadAll(list, others, renderActions);
  if (!profiles.length && !symbolFiles.includes(null)) {
    if (before !== (await heaviestLines())) return location.reload();
    throw new Error(symbolFiles.map((file) => file && whyUnchanged(file)).join(" "));
  }
  if (profiles.length && boot.has_kernels) await lendCaptures(profiles.filter((profile) => profile !== null));
}

/** @param {Profile[]} dropped */
async function lendCaptures(dropped) {
  const [isOwnCapture, ...areCaptures] = await Promise.all([boot.profile, ...dropped].map(isCapture));
  if (!isOwnCapture && dropped.length && areCaptures.every(Boolean)) await openWithCaptures([boot.profile], dropped);
}

/** A text that differs once the profile has other names, lines or callers. */
const heaviestLines = async () =>
  JSON.stringify(await get(`/profiles/${boot.profile.id}/top?by=line&sort=total&limit=2000&detail=basic`));

/** @param {SymbolFile} file */
function whyUnchanged({ name, build_id: id, has_names: hasNames, has_lines: hasLines, has_code: hasCode }) {
  if (boot.builds.some((build) => build.build_id === id)) {
    const gain = hasCode && boot.has_lines ? " The Source tab can now open a line into its instructions." : "";
    if (hasLines) return `${name} adds no names or lines to those that the profile has.${gain}`;
    const lack = hasNames ? "has no debug information, so it adds no lines" : "is stripped, so it adds no names";
    return `${name} ${lack}. Drop its debug file, or build with -g and record again.${gain}`;
  }
  const namesake = boot.builds.find((build) => [build.name, `${build.name}.debug`].includes(name));
  if (!namesake) return `${name} is not used, since no binary of this profile has its build id, ${id}.`;
  if (namesake.build_id) return `${name} is not used, since it is another build: ${id}, and not ${namesake.build_id}.`;
  return `${name} is not used, since the recording has no build id to check it by. Record with perf’s --buildid-mmap, or run “emberview open” where it was recorded.`;
}

export function startDropped() {
  if (boot.may_change)
    onDrop("Drop source files, source maps, binaries, or another profile", (...dropped) =>
      attempt(() => receive(...dropped)),
    );
}
