import { el } from "../../common/dom.js";
import { stacksThrough, thingOf } from "../actions.js";
import { showGraphLegend } from "../draw/colors.js";
import { Flame } from "../draw/flame.js";
import { Layout } from "../draw/layout.js";
import { Loader } from "../state/loader.js";
import { showSummary } from "../state/summary.js";
import { FRAMES, change, pathTo, view } from "../state/view.js";
import { Empty } from "./empty.js";

/**
 * @import {Graph, Row, Table} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

/** @returns {Tab} */
export function callersTab() {
  const choose = (/** @type {Layout} */ layout, /** @type {number} */ node) => change({ frame: layout.key(node) });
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
    const [center] = reply.callees.frames;
    through = stacksThrough(center);
    const [callersLayout, calleesLayout] = [new Layout(reply.callers, true), new Layout(reply.callees, false)];
    const isEmpty = !calleesLayout.width[0];
    say(isEmpty && `The selected ${thingOf(center)}, ${center.name.slice(0, 200)}, has no samples in this view.`);
    showSummary(reply.callees);
    name.textContent = center.stands_for ? `the ${thingOf(center)} ${center.name}` : center.name;
    for (const [flame, layout] of /** @type {const} */ ([
      [callers, callersLayout],
      [callees, calleesLayout],
    ])) {
      // A kernel has no callees, and leaves the room to its callers.
      flame.surface.element.style.flexGrow = layout.rows.length > 1 ? "1" : "0";
      flame.show(layout);
    }
    showGraphLegend(reply.callers, reply.callees);
  };
  const loader = new Loader(show, () =>
    say("This view hides the selected frame. Select another in the graph or the table."),
  );
  // Without a selection, the function with the most self weight is a good start.
  const heaviest = new Loader((/** @type {Table<Row>} */ { rows: [row] }) => {
    if (!row) return say("No samples match this view.");
    fallback = row.key;
    loader.load(path());
  });
  let fallback = "";
  /** @type {string | null} the filter that leaves the stacks that the graphs show */
  let through = null;
  const path = () =>
    pathTo("sandwich", [...FRAMES, "search"], { frame: view.get("frame") ?? fallback, group: view.getAll("group") });
  return {
    element: el("div", "tab", graphs, empty.element),
    path,
    narrowing: () => ({ filter: [...view.getAll("filter"), ...(through ? [through] : [])] }),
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
