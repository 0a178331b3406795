import { el } from "../../common/dom.js";
import { showGraphLegend } from "../draw/colors.js";
import { Flame } from "../draw/flame.js";
import { Layout } from "../draw/layout.js";
import { Loader } from "../loader.js";
import { showSummary } from "../summary.js";
import { FRAMES, change, pathTo, view } from "../view.js";
import { Empty } from "./empty.js";

/**
 * @import {Graph, Row, Table} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

/** @returns {Tab} */
export function callersTab() {
  const choose = (/** @type {Layout} */ layout, /** @type {number} */ node) =>
    change({ frame: layout.frame(node).key });
  const callers = new Flame("Callers", choose, {
    isUpward: true,
    rootIsFrame: true,
    pastRoot: () => callees.surface.element.focus(),
  });
  /** @type {Flame} */
  const callees = new Flame("Callees", choose, { rootIsFrame: true, pastRoot: () => callers.surface.element.focus() });
  const [name, empty] = [el("strong", "clip"), new Empty()];
  const graphs = el(
    "div",
    "tab callers",
    callers.surface.element,
    el("div", "caption", el("span", {}, "↑ Callers and ↓ callees of"), name),
    callees.surface.element,
  );
  /** @param {string | false} text */
  const say = (text) => {
    graphs.hidden = Boolean(text);
    empty.say(text);
  };
  const show = (/** @type {{callers: Graph, callees: Graph}} */ reply) => {
    say(false);
    showSummary(reply.callees);
    name.textContent = reply.callees.frames[0].name;
    for (const [flame, graph] of /** @type {const} */ ([
      [callers, reply.callers],
      [callees, reply.callees],
    ])) {
      const layout = new Layout(graph);
      // A kernel has no callees, and leaves the room to its callers.
      flame.surface.element.style.flexGrow = layout.rows.length > 1 ? "1" : "0";
      flame.show(layout);
    }
    showGraphLegend(reply.callers, reply.callees);
  };
  const loader = new Loader(show, () =>
    say("A filter hides the selected function. Select another in the graph or the table."),
  );
  // Without a selection, the function with the most self weight is a good start.
  const heaviest = new Loader((/** @type {Table<Row>} */ { rows: [row] }) => {
    if (row) loader.load(pathTo("sandwich", [...FRAMES, "search"], { frame: (fallback = row.key) }));
    else say("No samples match this view.");
  });
  let fallback = "";
  const path = () => pathTo("sandwich", [...FRAMES, "search"], { frame: view.get("frame") ?? fallback });
  return {
    element: el("div", "tab", graphs, empty.element),
    path,
    update() {
      heaviest.reset();
      if (view.has("frame")) loader.load(path());
      else heaviest.load(pathTo("top", FRAMES, { limit: 1 }));
      for (const flame of [callers, callees]) flame.recolor();
    },
    leave: () => [loader, heaviest].forEach((one) => one.reset()),
    focus: () => callers.surface.element.focus(),
  };
}
