// Uploads the files that are dropped, pasted or chosen. A single file opens at once. Several files each get a link.

import { get, root } from "../common/api.js";
import { attempt } from "../common/dialog.js";
import { el, fill, find } from "../common/dom.js";
import { chooseFiles, onDrop, onPaste } from "../common/files.js";
import { describeRefusal, isUploading, uploadAll } from "../common/uploads.js";
import { archiveOf } from "./folder.js";
import { jobOffer } from "./ranks.js";
import { listSymbols } from "./symbols.js";

/**
 * @import {Profile} from "../common/types.js"
 * @import {Refusal} from "../common/uploads.js"
 */

/** @param {Profile} profile */
const pageOf = ({ id }) => `${root}/p/${id}`;

/**
 * @param {Profile} profile
 * @param {Profile} base
 */
const comparisonLink = (profile, base) =>
  el("a", { href: `${pageOf(profile)}?base=${base.id}` }, `Compare, with ${base.name} as the base`);

/** @param {Profile} profile */
const openLink = (profile) => el("a", { href: pageOf(profile) }, "Open");

/**
 * Offers to compare two profiles, or to open several as one.
 * @param {Profile[]} profiles
 */
async function addOffers(profiles) {
  const [list, [first, second]] = [find("#uploads"), profiles];
  if (profiles.length === 2)
    list.append(el("li", {}, el("p", "row", comparisonLink(second, first), "·", comparisonLink(first, second))));
  list.ariaBusy = "true";
  await attempt(async () => list.prepend((await jobOffer(profiles)) ?? ""));
  list.ariaBusy = "false";
}

/** @param {File[]} files */
async function receive(files) {
  const list = find("#uploads");
  const { profiles, symbolFiles, refusals } = await uploadAll(list, files, openLink);
  const stored = profiles.filter((profile) => profile !== null);
  const isAlone = list.children.length === 1 + symbolFiles.filter(Boolean).length;
  if (stored.length && isAlone && !isUploading()) return location.assign(pageOf(stored[0]));
  history.replaceState({ batch: { ids: stored.map(({ id }) => id), refusals } }, "");
  await Promise.all([addOffers(stored), symbolFiles.length && attempt(listSymbols)]);
}

/**
 * Shows the results of a batch again after Back, without the profiles that are gone.
 * @param {{ids: string[], refusals: Refusal[]}} batch
 */
async function restore({ ids, refusals }) {
  const replies = await Promise.all(ids.map((id) => get(`/profiles/${id}`).catch(() => null)));
  const profiles = replies.filter((profile) => profile !== null);
  const items = profiles.map((profile) => el("li", "card", el("strong", "clip", profile.name), openLink(profile)));
  fill(find("#uploads"), ...items, ...refusals.map((refusal) => el("li", "card", ...describeRefusal(refusal))));
  await addOffers(profiles);
}

export function startDrop() {
  onDrop("Drop to open", (files, folders) =>
    attempt(async () => {
      const others = files.filter(({ name }) => !folders.some((folder) => folder.name === name));
      receive([...others, ...(await Promise.all(folders.map(archiveOf)))]);
    }),
  );
  onPaste(receive);
  find("#choose").onclick = () => chooseFiles(receive, true);
  if (history.state?.batch) restore(history.state.batch);
}
