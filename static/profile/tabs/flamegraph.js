import { button, el, fill, find } from "../../common/dom.js";
import { aboutMetric } from "../../common/metrics.js";
import { showGraphLegend } from "../draw/colors.js";
import { Flame } from "../draw/flame.js";
import { Layout } from "../draw/layout.js";
import { Loader } from "../state/loader.js";
import { setSelectedNode } from "../state/selected_node.js";
import { showSummary, formatWeight } from "../state/summary.js";
import { GRAPH_STAGES, addressWith, changeView, isFlagOn, apiPath, view } from "../state/view.js";
import { requestedWindow } from "../state/window.js";
import { EmptyState } from "./empty.js";
import { Heaviest } from "./heaviest.js";
import { MatchStepper } from "./matches.js";

/**
 * @import {Graph} from "../../common/types.js"
 * @import {Tab} from "./index.js"
 */

const MAX_CRUMBS = 5;
/** What the view that a profile opens on may have switched on. */
const SIMPLIFYING = ["preset", "merge_numbered", "collapse", "group"];

/**
 * @param {Layout} layout
 * @param {number} node
 */
const choose = (layout, node) => changeView({ focus: layout.callPath(node), frame: node ? layout.key(node) : null });

/** @param {Layout} layout */
function breadcrumbs(layout) {
  const { focus_node: focus, focus_is_cut_short: isCutShort } = layout.graph;
  const path = layout.pathNodes(focus);
  const note = isCutShort && el("span", "note", "This view has no samples in the frame that was zoomed to.");
  if (!path.length) {
    const hint = isFlagOn("invert")
      ? "Inverted: each row shows the callers of the row above."
      : `${aboutMetric(layout.graph.metric.name)} Click to zoom, or Ctrl and the wheel; right-click for more.`;
    return [note || (layout.width[0] > 0 && el("span", {}, hint))];
  }
  const steps = path
    .slice(-MAX_CRUMBS)
    .flatMap((node) => ["›", button(layout.frame(node).name, () => choose(layout, node), "quiet small clip")]);
  return [button("All", () => choose(layout, 0), "quiet small"), path.length > MAX_CRUMBS && "› … ", ...steps, note];
}

/** @returns {Tab} */
function flamegraphTab() {
  /** @type {(layout: Layout, node: number) => void} */
  const onChoose = (layout, node) => {
    if (layout.isFolded(node)) return changeView({ unfold: "true" });
    flame.zoomTo(node);
    choose(layout, node);
  };
  const flame = new Flame("Flame graph", onChoose, { hasWindow: true });
  const heaviest = new Heaviest();
  const foldButton = button("Fold the trunk", () => changeView({ unfold: null }));
  foldButton.hidden = true;
  const wholeButton = button("Show the whole width", () => changeView({ window: null }));
  const plainButton = button("Plain graph", () =>
    changeView(Object.fromEntries(SIMPLIFYING.map((name) => [name, null]))),
  );
  plainButton.title = "Turn off the presets, the merging and the groups";
  const [crumbs, empty] = [el("nav", { className: "caption", ariaLabel: "Zoom" }), new EmptyState()];
  const matches = new MatchStepper(flame, () => loader.settled.then(() => flame.settled));
  const show = (/** @type {Graph} */ graph) => {
    showSummary(graph);
    const [layout, focus] = [new Layout(graph, isFlagOn("invert"), !isFlagOn("unfold")), graph.focus_node];
    foldButton.hidden = !layout.trunkLength || !isFlagOn("unfold");
    heaviest.update();
    flame.show(layout).then(() => matches.draw());
    showGraphLegend(graph);
    fill(crumbs, ...breadcrumbs(layout));
    find("#zoomed").textContent = focus ? `zoomed to ${formatWeight(graph.nodes.total[focus])}` : "";
    empty.setMessage(!layout.width[0] && "No samples match this view.");
    const isSelected = focus > 0 && layout.frame(focus).key === graph.frame;
    setSelectedNode(isSelected ? { key: layout.key(focus), weights: layout.weights(focus) } : null);
  };
  const loader = new Loader(show);
  const path = () =>
    apiPath("flamegraph", [...GRAPH_STAGES, "search", "frame", "min_width", "unfold"], {
      window: requestedWindow(),
    });
  /** The view without its window, as it was at the last update. */
  let rest = "";
  /** @type {string | null} */
  let selectedKey = null;
  return {
    element: el(
      "div",
      "tab",
      heaviest.element,
      el("div", "row nowrap", crumbs, matches.element, el("div", "matches", wholeButton, foldButton, plainButton)),
      flame.surface.element,
      flame.minimap?.element,
      empty.element,
    ),
    path,
    update() {
      if (view.get("frame") !== selectedKey) setSelectedNode(null);
      selectedKey = view.get("frame");
      loader.load(path());
      matches.update();
      plainButton.hidden = !SIMPLIFYING.some((name) => view.has(name));
      wholeButton.hidden = !view.has("window");
      const before = rest;
      rest = addressWith({ window: null });
      if (rest === before) flame.moveWindow();
      else flame.recolor();
    },
    leave() {
      loader.reset();
      matches.leave();
      heaviest.leave();
      setSelectedNode(null);
      find("#zoomed").textContent = "";
    },
    focus: () => flame.surface.element.focus(),
    stepToMatch: (step) => matches.step(step),
  };
}

/** @type {import("./index.js").TabEntry} */
export const FLAMEGRAPH_TAB = {
  key: "flamegraph",
  name: "Flame graph",
  isOffered: true,
  ignores: [],
  create: flamegraphTab,
};
