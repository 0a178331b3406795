// Uploads the files that are dropped, pasted or chosen. A single file opens at once. Several files each get a link.

import { root } from "../common/api.js";
import { attempt } from "../common/dialog.js";
import { el, find } from "../common/dom.js";
import { chooseFiles, onDrop, onPaste } from "../common/files.js";
import { isUploading, uploadAll } from "../common/uploads.js";
import { jobOffer } from "./ranks.js";
import { listSymbols } from "./symbols.js";

/** @import {Profile} from "../common/types.js" */

/** @param {Profile} profile */
const pageOf = ({ id }) => `${root}/p/${id}`;

/**
 * @param {Profile} profile
 * @param {Profile} base
 */
const comparisonLink = (profile, base) =>
  el("a", { href: `${pageOf(profile)}?base=${base.id}` }, `Compare, with ${base.name} as the base`);

/** @param {File[]} files */
async function receive(files) {
  const list = find("#uploads");
  const { profiles, symbolFiles } = await uploadAll(list, files, (profile) =>
    el("a", { href: pageOf(profile) }, "Open"),
  );
  const [first, second] = profiles;
  const isAlone = list.children.length === 1 + symbolFiles.filter(Boolean).length;
  if (first && isAlone && !isUploading()) location.assign(pageOf(first));
  if (first && second && profiles.length === 2)
    list.append(el("li", {}, el("p", "row", comparisonLink(second, first), "·", comparisonLink(first, second))));
  list.ariaBusy = "true";
  await attempt(async () => {
    if (symbolFiles.length) await listSymbols();
    const offer = await jobOffer(profiles.filter((profile) => profile !== null));
    if (offer) list.prepend(offer);
  });
  list.ariaBusy = "false";
}

export function startDrop() {
  onDrop("Drop to open", receive);
  onPaste(receive);
  find("#choose").onclick = () => chooseFiles(receive, true);
}
