// The line above the flame graph that names the functions with the most self weight.

import { get } from "../../common/api.js";
import { attempt } from "../../common/dialog.js";
import { el, fill } from "../../common/dom.js";
import { changeLabel, formatPercent } from "../../common/format.js";
import { LookAlikes } from "../look_alikes.js";
import { Loader } from "../state/loader.js";
import { FRAME_STAGES, apiPath, changeView, view } from "../state/view.js";

/** @import {FunctionRow, Table} from "../../common/types.js" */

const COUNT = 3;

/**
 * Selects a function, and zooms to its widest call.
 * @param {string} frame
 */
async function show(frame) {
  const { matches } = await get(apiPath("matches", [...FRAME_STAGES, "invert", "group"], { frame, limit: 1 }));
  changeView({ frame, focus: matches[0]?.focus ?? null });
}

export class Heaviest {
  element = el("div", "heaviest");
  #loader = new Loader((/** @type {Table<FunctionRow>} */ { rows, matched, metric, base_matched: baseMatched }) => {
    const names = new LookAlikes([]);
    const entry = (/** @type {FunctionRow} */ { name, key, part, self, base_self: before }) =>
      el(
        "button",
        { className: "quiet small", title: name.slice(0, 2000), onclick: () => attempt(() => show(part ?? key)) },
        el(
          "strong",
          {},
          before === undefined ? formatPercent(self, matched) : changeLabel(before, self, metric.unit, true),
        ),
        el("span", "split", ...names.split(name)),
      );
    const listed = rows.filter(({ self, base_self: before }) => self !== (before ?? 0));
    const title = baseMatched === undefined ? "Heaviest" : "Changed most";
    fill(
      this.element,
      listed.length > 0 && el("span", { title: "By self weight, in the whole view" }, title),
      ...listed.map(entry),
    );
  });

  update() {
    this.#loader.load(apiPath("top", FRAME_STAGES, { sort: view.has("base") ? "self_change" : "self", limit: COUNT }));
  }

  leave() {
    this.#loader.reset();
  }
}
