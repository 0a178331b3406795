// The binaries and debug files that the server holds.

import { get, send } from "../common/api.js";
import { attempt } from "../common/dialog.js";
import { button, el, fill, find } from "../common/dom.js";
import { formatAmount } from "../common/format.js";

/** @import {SymbolFile} from "../common/types.js" */

/**
 * A build's files are deleted together.
 * @param {SymbolFile[]} files
 */
async function deleteBuild(files) {
  const names = files.map(({ name }) => `“${name}”`).join(" and ");
  if (
    !confirm(
      `Delete ${names}? Profiles of this build lose the names and lines that came from ${files.length > 1 ? "them" : "it"}.`,
    )
  )
    return;
  await send("DELETE", `/symbols/${files[0].build_id}`);
  await listSymbols();
}

/**
 * @param {SymbolFile} file
 * @param {SymbolFile[]} all
 */
function item(file, all) {
  const contents = [file.has_code && "code", file.has_names && "names", file.has_lines && "lines"].filter(Boolean);
  const facts = [
    formatAmount(file.size, "bytes"),
    contents.join(", "),
    `for ${file.profiles} ${file.profiles === 1 ? "profile" : "profiles"}`,
  ];
  const remove = () => attempt(() => deleteBuild(all.filter((other) => other.build_id === file.build_id)));
  return el(
    "li",
    "row",
    el("strong", "clip", file.name),
    el("code", "muted clip", file.build_id),
    el("span", "muted grow", facts.join(" · ")),
    button("Delete", remove, "small danger", `Delete the files of the build of ${file.name}`),
  );
}

export async function listSymbols() {
  if (!document.querySelector("#symbols")) return;
  const { symbols, next } = await get("/symbols");
  find("#symbols").hidden = !symbols.length;
  const more =
    next && el("li", "muted", "These are the newest. ", el("code", {}, "emberview symbols list"), " has all.");
  fill(find("#symbols ul"), ...symbols.map((file) => item(file, symbols)), more);
}
