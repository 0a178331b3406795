// Uploads files, each with its progress or the reason for its refusal.

import { root, upload } from "../common/api.js";
import { messageOf } from "../common/dialog.js";
import { el, fill, find, prose } from "../common/dom.js";
import { chooseFiles, onDrop, onPaste } from "../common/files.js";

let running = 0;

/**
 * @param {File} file
 * @returns {() => Promise<string | null>} sends the file, and gives its page's address
 */
function queue(file) {
  const [progress, stage] = [el("progress", { value: 0, ariaLabel: file.name }), el("span", "muted", "Waiting")];
  const name = el("strong", "clip", file.name);
  const item = el("li", "card", name, el("span", "row", stage, progress));
  find("#uploads").append(item);
  return async () => {
    try {
      const profile = await upload(file, (share) => {
        stage.textContent = share < 1 ? `${Math.floor(share * 100)}%` : "Reading";
        if (share < 1) progress.value = share;
        else progress.removeAttribute("value");
      });
      const href = `${root}/p/${profile.id}`;
      fill(item, name, el("a", { href }, "Open"));
      return href;
    } catch (error) {
      fill(item, name, el("span", "muted", "Not opened"), el("p", "problem", ...prose(messageOf(error))));
      return null;
    }
  };
}

/** @param {File[]} files one opens at once; of several, each gets a link */
async function receive(files) {
  if (!running) fill(find("#uploads"));
  running += files.length;
  /** @type {string[]} */
  const opened = [];
  for (const send of files.map(queue)) {
    const href = await send();
    if (href) opened.push(href);
    running -= 1;
    if (href && !running && find("#uploads").children.length === 1) location.assign(href);
  }
  if (files.length === 2 && opened.length === 2) {
    const compare = (/** @type {number} */ later) =>
      el(
        "a",
        { href: `${opened[later]}?base=${opened[1 - later].split("/").pop()}` },
        `Compare, with ${files[1 - later].name} as the base`,
      );
    find("#uploads").append(el("li", {}, el("p", "row", compare(1), "·", compare(0))));
  }
}

export function startUploads() {
  onDrop("Drop to open", receive);
  onPaste(receive);
  find("#choose").onclick = () => chooseFiles(receive, true);
}
