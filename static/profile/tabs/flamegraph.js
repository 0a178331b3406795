import { button, el, fill } from "../../common/dom.js";
import { showGraphLegend } from "../draw/colors.js";
import { Flame } from "../draw/flame.js";
import { Layout } from "../draw/layout.js";
import { Loader } from "../loader.js";
import { showSummary } from "../summary.js";
import { FRAMES, change, isOn, pathTo } from "../view.js";
import { Empty } from "./empty.js";

/**
 * @import {Graph} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

const MAX_CRUMBS = 5;

/** @returns {Tab} */
export function flamegraphTab() {
  /**
   * @param {Layout} layout
   * @param {number} node
   */
  const choose = (layout, node) => change({ focus: layout.address(node), frame: node ? layout.frame(node).key : null });
  const flame = new Flame("Flame graph", (layout, node) => {
    flame.zoomTo(node);
    choose(layout, node);
  });
  const [crumbs, empty] = [el("nav", { className: "caption", ariaLabel: "Zoom" }), new Empty()];
  const loader = new Loader((/** @type {Graph} */ graph) => {
    showSummary(graph);
    const layout = new Layout(graph);
    flame.show(layout);
    showGraphLegend(graph);
    const path = layout.path(graph.focus_node);
    const steps = path
      .slice(-MAX_CRUMBS)
      .flatMap((node) => ["›", button(layout.frame(node).name, () => choose(layout, node), "quiet small clip")]);
    const hint = isOn("invert")
      ? "Inverted: each row shows the callers of the row above."
      : "Click a frame to zoom; right-click for more.";
    fill(
      crumbs,
      ...(path.length
        ? [button("All", () => choose(layout, 0), "quiet small"), path.length > MAX_CRUMBS && "› … ", ...steps]
        : [layout.width[0] > 0 && el("span", {}, hint)]),
    );
    empty.say(!layout.width[0] && "No samples match this view.");
  });
  const path = () => pathTo("flamegraph", [...FRAMES, "invert", "search", "focus", "group", "frame", "min_width"]);
  return {
    element: el("div", "tab", crumbs, flame.surface.element, empty.element),
    path,
    update() {
      loader.load(path());
      flame.recolor();
    },
    leave: () => loader.reset(),
    focus: () => flame.surface.element.focus(),
    nextMatch: () => loader.settled.then(() => flame.nextMatch()),
  };
}
