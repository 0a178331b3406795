// The line above the flame graph that names the functions with the most self weight.

import { el, fill } from "../../common/dom.js";
import { changeLabel, formatPercent } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { FRAME_STAGES, apiPath, changeView, view } from "../state/view.js";

/** @import {FunctionRow, Table} from "../../common/types.js" */

const COUNT = 3;

export class Heaviest {
  element = el("div", "heaviest");
  #loader = new Loader((/** @type {Table<FunctionRow>} */ { rows, matched, metric, base_matched: baseMatched }) => {
    const entry = (/** @type {FunctionRow} */ { name, key, part, self, base_self: before }) =>
      el(
        "button",
        { className: "quiet small", title: name.slice(0, 2000), onclick: () => changeView({ frame: part ?? key }) },
        el(
          "strong",
          {},
          before === undefined ? formatPercent(self, matched) : changeLabel(before, self, metric.unit, true),
        ),
        el("span", "clip", name),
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
