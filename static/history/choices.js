// Suggests tags: in the tag box, and as the whole page until a tag is chosen.

import { get } from "../common/api.js";
import { toQueryString } from "../common/query.js";
import { el, fill, find, withInlineCode } from "../common/dom.js";

/** @import {HistoryChoices} from "../common/types.js" */

const MAX_LINKS = 60;

/**
 * @param {string} title
 * @param {{text: string, params: Record<string, string>}[]} links
 */
function linkList(title, links) {
  const items = links.slice(0, MAX_LINKS).map(({ text, params }) => {
    const href = `?${toQueryString(new URLSearchParams(params))}`;
    return el("li", {}, el("a", { href, className: "button chip" }, el("span", "clip", text)));
  });
  return items.length ? [el("h2", {}, title), el("ul", "row", ...items)] : [];
}

export async function loadChoices() {
  /** @type {HistoryChoices} */
  const { services, upload_tags: uploadTags, push_tags: pushTags } = await get("/history/tags");
  fill(find("#known-tags"), ...[...new Set([...uploadTags, ...pushTags])].map((value) => el("option", { value })));
  const advice =
    "A history is the profiles that share some tags. Upload one for each commit, as in " +
    "`emberview upload cpu.pprof --tag branch=main --tag commit=3f9c2d1`, or point a Pyroscope SDK at this server.";
  fill(
    find("#choices"),
    el("p", "muted", ...withInlineCode(advice)),
    ...linkList(
      "Services",
      services.map(({ name }) => ({ text: name, params: { tag: `service_name=${name}` } })),
    ),
    ...linkList(
      "Tags of uploads",
      uploadTags.map((tag) => ({ text: tag, params: { tag } })),
    ),
  );
}
