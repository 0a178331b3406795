// Finds the files that the profile names among those that the user drops or chooses, and attaches them.

import { callApi, get } from "../../common/api.js";
import { messageOf, toast } from "../../common/dialog.js";
import { el } from "../../common/dom.js";
import { invalidateReplies } from "../state/loader.js";
import { announceChange } from "../state/view.js";
import { boot } from "../state/boot.js";

/**
 * @import {LocalFile} from "../../common/files.js"
 * @typedef {{path: string, is_own: boolean}} NamedFile
 * @typedef {{named: string, local: LocalFile, commonParts: number}} Match
 */

/**
 * A file that is not the user's own must agree in this many parts of its path, or else every `lib.rs` and `__init__.py`
 * would be taken for the user's.
 */
const MIN_COMMON_PARTS_FOR_LIBRARIES = 3;

/** @param {string} path */
const partsFromEnd = (path) => path.split(/[/\\]/).filter(Boolean).reverse();

/**
 * `.env`, `.ssh` and the like hold secrets, and no source. A virtual environment is the exception.
 * @param {string} path
 */
const isHidden = (path) => partsFromEnd(path).some((part) => part.startsWith(".") && part !== ".venv");

/**
 * @param {string} named
 * @param {string} local
 */
function countCommonParts(named, local) {
  const [namedParts, localParts] = [partsFromEnd(named), partsFromEnd(local)];
  const firstDifference = namedParts.findIndex((part, index) => part !== localParts[index]);
  return firstDifference < 0 ? namedParts.length : firstDifference;
}

/**
 * Pairs each name with the file whose path agrees with it best. A name or a file with two equally good partners stays
 * unpaired.
 * @param {NamedFile[]} namedFiles
 * @param {LocalFile[]} localFiles
 * @returns {Match[]}
 */
function matchFiles(namedFiles, localFiles) {
  const byBaseName = Map.groupBy(
    localFiles.filter(({ path }) => !isHidden(path)),
    ({ path }) => partsFromEnd(path)[0],
  );
  const candidates = namedFiles.flatMap(({ path: named, is_own: isOwn }) =>
    (byBaseName.get(partsFromEnd(named)[0]) ?? [])
      .map((local) => ({ named, local, commonParts: countCommonParts(named, local.path) }))
      .filter(({ commonParts }) => isOwn || commonParts >= MIN_COMMON_PARTS_FOR_LIBRARIES),
  );
  /** @param {Match[]} rivals */
  const onlyBest = (rivals) => {
    const [best, second] = rivals.toSorted((a, b) => b.commonParts - a.commonParts);
    return best.commonParts === second?.commonParts ? [] : [best];
  };
  const bestForNames = [...Map.groupBy(candidates, ({ named }) => named).values()].flatMap(onlyBest);
  return [...Map.groupBy(bestForNames, ({ local }) => local).values()].flatMap(onlyBest);
}

/**
 * @param {LocalFile[]} localFiles
 * @param {string | null} shownFile a single file that has this file's name is taken for it, wherever either lies
 * @param {string} id the profile's
 * @returns {Promise<Match[]>}
 */
export async function findSources(localFiles, shownFile, id = boot.profile.id) {
  if (shownFile && localFiles.length === 1 && countCommonParts(shownFile, localFiles[0].path) > 0)
    return [{ named: shownFile, local: localFiles[0], commonParts: 1 }];
  const { files } = await get(`/profiles/${id}?detail=verbose`);
  return matchFiles(files, localFiles);
}

/**
 * @param {Match[]} matches
 * @param {string} id the profile's
 */
export async function attachSources(matches, id = boot.profile.id) {
  if (!matches.length) return toast("The profile has lines in none of these files, or a name fits several.", 6);
  const problems = [];
  for (const { named, local } of matches) {
    toast(`Attaching ${local.path}…`, 60);
    try {
      const file = await local.open();
      // The recording was made some time before it was uploaded.
      const newer = String(file.lastModified > Date.parse(boot.profile.created_at) + 1000);
      const query = new URLSearchParams({ path: named, newer });
      await callApi(`/profiles/${id}/sources?${query}`, { method: "PUT", body: file });
    } catch (error) {
      problems.push(`${local.path}: ${messageOf(error)}`);
    }
  }
  const count = matches.length - problems.length;
  const attached = matches.length === 1 ? matches[0].local.path : `${count} files`;
  toast([count > 0 && `Attached ${attached}.`, problems[0]].filter(Boolean).join(" "), problems.length ? 10 : 3);
  invalidateReplies();
  announceChange();
}

/**
 * @param {boolean} isFolder
 * @param {(files: LocalFile[]) => void} receive
 */
export function chooseSources(isFolder, receive) {
  const local = (/** @type {File} */ file) => ({ path: file.webkitRelativePath || file.name, open: async () => file });
  const onchange = () => receive([...(input.files ?? [])].map(local));
  const input = el("input", { type: "file", multiple: true, webkitdirectory: isFolder, onchange });
  input.click();
}

/** @param {string} path as the profile has it */
export async function removeSource(path) {
  if (!confirm(`Remove ${path} from this profile? Its figures and the other source files stay.`)) return;
  await callApi(`/profiles/${boot.profile.id}/sources?${new URLSearchParams({ path })}`, { method: "DELETE" });
  toast("The source file is removed.");
  invalidateReplies();
  announceChange();
}
