// The table of a function's direct callers and callees, beside its two graphs.

import { button, el, fill } from "../../common/dom.js";
import { changeLabel, formatPercent } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { formatWeight } from "../state/summary.js";
import { changeView } from "../state/view.js";

/** @import {Reports} from "../../common/types.js" */

/**
 * @param {string} title
 * @param {Reports["callers"]["callers"]} calls
 * @param {number} count with those that are not listed
 * @param {Reports["callers"]} reply
 */
function callTable(title, calls, count, { function: center, metric }) {
  const rows = calls.map(({ name, key, total, base_total: before, is_recursive: isRecursive }) => {
    const select = button(
      isRecursive ? "itself, by recursion" : name,
      () => changeView({ frame: key ?? null }),
      "quiet small clip",
    );
    const figure = typeof before === "number" ? changeLabel(before, total, metric.unit) : formatWeight(total);
    return el(
      "tr",
      { title: name.slice(0, 2000) },
      el("td", "number", formatPercent(total, center.total)),
      el("td", "number muted", figure),
      el("td", "name", select),
    );
  });
  const caption = el(
    "caption",
    {},
    count ? title : `No ${title.toLowerCase()}`,
    count > calls.length && `: ${calls.length} of ${count}`,
  );
  return el("table", {}, caption, el("tbody", {}, ...rows));
}

export class CallTable {
  element = el("aside", { className: "call-table", ariaLabel: "Direct callers and callees", tabIndex: 0 });
  loader = new Loader(
    (/** @type {Reports["callers"]} */ reply) =>
      fill(
        this.element,
        callTable("Direct callers", reply.callers, reply.caller_count, reply),
        callTable("Direct callees", reply.callees, reply.callee_count, reply),
      ),
    () => fill(this.element),
  );
}
