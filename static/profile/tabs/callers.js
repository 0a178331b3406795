import { el } from "../../common/dom.js";
import { stacksThroughFilter, nounFor } from "../actions.js";
import { showGraphLegend } from "../draw/colors.js";
import { Flame } from "../draw/flame.js";
import { Layout } from "../draw/layout.js";
import { Loader } from "../state/loader.js";
import { showSummary } from "../state/summary.js";
import { boot } from "../state/boot.js";
import { FRAME_STAGES, changeView, apiPath, view } from "../state/view.js";
import { CallTable } from "./call_table.js";
import { EmptyState } from "./empty.js";

/**
 * @import {Graph, FunctionRow, Table} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

/**
 * @param {Flame} flame
 * @param {Layout} layout
 */
function showGraph(flame, layout) {
  // A graph that has only its root, such as a kernel's callees, leaves the room to the other graph.
  flame.surface.element.style.flexGrow = layout.rows.length > 1 ? "1" : "0";
  flame.show(layout);
}

/** @returns {Tab} */
function callersTab() {
  const choose = (/** @type {Layout} */ layout, /** @type {number} */ node) => changeView({ frame: layout.key(node) });
  const callers = new Flame("Callers", choose, {
    isUpward: true,
    rootIsFrame: true,
    onPastRoot: () => callees.surface.element.focus(),
  });
  /** @type {Flame} */
  const callees = new Flame("Callees", choose, {
    rootIsFrame: true,
    onPastRoot: () => callers.surface.element.focus(),
  });
  const [name, empty] = [el("strong", "clip"), new EmptyState()];
  const graphs = el(
    "div",
    "tab callers",
    callers.surface.element,
    el("div", "caption", el("span", {}, "↑ Callers and ↓ callees of"), name),
    callees.surface.element,
  );
  const table = new CallTable();
  const both = el("div", "callers-and-table", graphs, table.element);
  /** @param {string | false} text */
  const setMessage = (text) => {
    both.hidden = Boolean(text);
    empty.setMessage(text);
  };
  const show = (/** @type {{callers: Graph, callees: Graph}} */ reply) => {
    const [center] = reply.callees.frames;
    stacksFilter = stacksThroughFilter(center);
    const [callersLayout, calleesLayout] = [new Layout(reply.callers, true), new Layout(reply.callees, false)];
    const isEmpty = !calleesLayout.width[0];
    setMessage(
      isEmpty && `The selected ${nounFor(center)}, ${center.name.slice(0, 200)}, has no samples in this view.`,
    );
    showSummary(reply.callees);
    name.textContent = center.stands_for ? `the ${nounFor(center)} ${center.name}` : center.name;
    showGraph(callers, callersLayout);
    showGraph(callees, calleesLayout);
    showGraphLegend(reply.callers, reply.callees);
  };
  const loader = new Loader(show, () =>
    setMessage("This view hides the selected frame. Select another in the graph or the table."),
  );
  // Without a selection, the function with the most self weight is a good start.
  const heaviestLoader = new Loader((/** @type {Table<FunctionRow>} */ { rows: [row] }) => {
    if (!row) return setMessage("No samples match this view.");
    heaviestKey = row.key;
    load();
  });
  let heaviestKey = "";
  /** @type {string | null} the filter that keeps only the stacks through the selected frame, for exports */
  let stacksFilter = null;
  const path = () =>
    apiPath("sandwich", [...FRAME_STAGES, "search"], {
      frame: view.get("frame") ?? heaviestKey,
      group: view.getAll("group"),
    });
  const load = () => {
    loader.load(path());
    table.loader.load(
      apiPath("callers", FRAME_STAGES, { frame: view.get("frame") ?? heaviestKey, group: view.getAll("group") }),
    );
  };
  return {
    element: el("div", "tab", both, empty.element),
    path,
    exportParams: () => ({ filter: [...view.getAll("filter"), ...(stacksFilter ? [stacksFilter] : [])] }),
    update() {
      heaviestLoader.reset();
      if (view.has("frame")) load();
      else heaviestLoader.load(apiPath("top", FRAME_STAGES, { limit: 1 }));
      for (const flame of [callers, callees]) flame.recolor();
    },
    leave: () => [loader, heaviestLoader, table.loader].forEach((each) => each.reset()),
    focus: () => callers.surface.element.focus(),
  };
}

/** @type {import("./index.js").TabEntry} */
export const CALLERS_TAB = {
  key: "callers",
  name: innerWidth < (boot.has_kernels ? 1400 : 700) ? "Callers" : "Callers and callees",
  isOffered: true,
  ignores: ["paths", "groups"],
  create: callersTab,
};
