import { button, el, fill, term } from "../../common/dom.js";
import { actionsFor } from "../actions.js";
import { connections } from "../details.js";
import { Chart } from "../draw/chart.js";
import { amount, moment } from "../format.js";
import { Loader } from "../loader.js";
import { openMenu } from "../menu.js";
import { copyName } from "../name.js";
import { pan, range, setRange, zoom } from "../range.js";
import { showSummary } from "../summary.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { FRAMES, boot, change, pathTo, view } from "../view.js";
import { Empty } from "./empty.js";

/**
 * @import {Connections, Timeline} from "../../common/types.js"
 * @import {Block} from "../draw/chart.js"
 * @import {Tab} from "./index.js"
 */

const SHAPE = FRAMES.filter((name) => name !== "from" && name !== "to");
const TOO_SHORT = { name: "Calls too short to see; zoom in", key: "", kind: "other" };
const HINT = "Drag to pan. Pinch, or scroll with Ctrl or ⌘, to zoom. Double-click a call to fit it.";

/**
 * @param {number} start
 * @param {number} end
 */
const fitRange = (start, end) => setRange(start - (end - start) * 0.1, end + (end - start) * 0.1);

/**
 * @param {Connections} reply
 * @param {boolean} isDevice whether the selected block is the work, and not its launcher
 */
function listConnections({ count, frames, launches }, isDevice) {
  const items = launches.slice(0, 8).map(({ launched, start, end, frame, caller }) => {
    const text = isDevice
      ? `${frames[caller].name}, ${amount(start - launched, "nanoseconds")} before it ran`
      : `${frames[frame].name}, ${amount(end - start, "nanoseconds")}`;
    return el(
      "dd",
      {},
      el("code", "clip", text),
      button("Show both", () => fitRange(Math.min(launched, start), end), "quiet small"),
    );
  });
  const title = isDevice ? "Launched by" : `Launched ${count}`;
  fill(
    connections,
    count
      ? el("dl", "terms", el("dt", {}, title), ...items)
      : isDevice && el("p", "muted", "Its launch is not in the file."),
  );
}

/** @returns {Tab} */
export function timelineTab() {
  const [chart, empty] = [new Chart(), new Empty()];
  const { surface } = chart;
  const path = () =>
    pathTo("timeline", [...FRAMES, "search"], { width: Math.max(200, Math.min(10_000, surface.width)) });
  const frameOf = (/** @type {Block} */ block) => chart.timeline?.frames[block.frame] ?? TOO_SHORT;
  let [shape, isReshaped, isRefining] = ["", false, false];
  const loader = new Loader((/** @type {Timeline} */ timeline) => {
    showSummary(timeline);
    chart.show(timeline, isReshaped);
    isReshaped = false;
    empty.say(!timeline.tracks.length && "No samples with times match this view.");
  });
  const launches = new Loader((/** @type {Connections} */ reply) => {
    chart.connections = reply.launches;
    listConnections(reply, Boolean(chart.selected?.track.is_device));
    surface.redraw();
  });

  /**
   * @param {Block} block
   * @returns {[top: number, bottom: number]}
   */
  function bandAround({ track, depth }) {
    const top = chart.topOf(track.id, depth);
    return [top - 44, top + 34];
  }

  /** @param {Block | null} block */
  function select(block) {
    [chart.selected, chart.connections] = [block, []];
    launches.reset();
    fill(connections);
    surface.redraw();
    if (!block || block.frame < 0) return;
    surface.keepInSight(...bandAround(block));
    change({ frame: frameOf(block).key }, "block");
    if (boot.has_kernels)
      launches.load(pathTo("launches", SHAPE, { track: block.track.id, start: block.start, end: block.end }));
  }

  /**
   * @param {Block | null} block
   * @param {{x: number, y: number}} at
   */
  function hover(block, at) {
    if (!block || document.querySelector(":popover-open")) return hideTooltip();
    const length = block.end - block.start;
    showTooltip(
      frameOf(block),
      [
        ...term("Duration", amount(length, "nanoseconds")),
        ...term("Start", moment(block.start, Math.max(1, length / 10))),
      ],
      at,
    );
  }

  /** @param {string} key */
  function neighbour(key) {
    const rows = chart.lanes.flatMap(({ track, rows }) =>
      Array.from({ length: rows }, (_, depth) => ({ track, depth })),
    );
    const { start, track, depth } = chart.selected ?? { start: range()[0], track: null, depth: 0 };
    const at = rows.findIndex((row) => row.track.id === track?.id && row.depth === depth);
    const blocks = (/** @type {typeof rows[0]} */ row) => chart.row(row.track, row.depth);
    if (at >= 0 && key === "ArrowLeft") return blocks(rows[at]).findLast((block) => block.start < start);
    if (at >= 0 && key === "ArrowRight") return blocks(rows[at]).find((block) => block.start > start);
    for (const row of key === "ArrowUp" && at >= 0 ? rows.slice(0, at).reverse() : rows.slice(at + 1)) {
      const block = blocks(row).find((block) => block.end > start);
      if (block) return block;
    }
    return null;
  }

  const blockAt = (/** @type {MouseEvent} */ event) => chart.blockAt(event.offsetX, event.offsetY + surface.top);
  const placeOf = (/** @type {Block} */ block) =>
    surface.toScreen(Math.max(0, chart.xOf(block.start)), chart.topOf(block.track.id, block.depth) + 8);
  /** @type {{x: number, isDrag: boolean} | null} */
  let press = null;
  surface.canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = { x: event.x, isDrag: false };
    surface.canvas.setPointerCapture(event.pointerId);
  };
  surface.canvas.onpointermove = (event) => {
    if (!press) return hover(blockAt(event), event);
    if (!press.isDrag && Math.abs(event.x - press.x) < 4) return;
    hideTooltip();
    pan((press.x - event.x) / surface.width);
    press = { x: event.x, isDrag: true };
  };
  surface.canvas.onpointerup = (event) => {
    if (press?.isDrag !== false) return;
    select(blockAt(event));
    chart.foldAt(event.offsetY + surface.top);
  };
  surface.canvas.onlostpointercapture = () => (press = null);
  surface.canvas.onpointerleave = surface.element.onblur = hideTooltip;
  surface.canvas.addEventListener(
    "dblclick",
    () => chart.selected && fitRange(chart.selected.start, chart.selected.end),
  );
  surface.canvas.oncontextmenu = (event) => {
    const block = blockAt(event);
    if (!block || block.frame < 0) return;
    event.preventDefault();
    openMenu(actionsFor(frameOf(block)), event);
  };
  surface.canvas.onwheel = (event) => {
    if (event.ctrlKey || event.metaKey)
      zoom(Math.exp(Math.max(-40, Math.min(40, event.deltaY)) / 100), event.offsetX / surface.width);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / surface.width);
    else return;
    event.preventDefault();
  };
  surface.element.onkeydown = (event) => {
    const block = event.key.startsWith("Arrow") ? (neighbour(event.key) ?? chart.selected) : chart.selected;
    if (!block) return;
    if (event.key === "Enter") fitRange(block.start, block.end);
    else if (event.key === "." && block.frame >= 0) openMenu(actionsFor(frameOf(block)), placeOf(block));
    else if (event.key === "y" && block.frame >= 0) copyName(frameOf(block));
    else if (event.key.startsWith("Arrow")) {
      select(block);
      surface.reveal(...bandAround(block));
      hover(block, placeOf(block));
      surface.say(`${frameOf(block).name}, ${amount(block.end - block.start, "nanoseconds")}`);
    } else return;
    event.preventDefault();
  };

  /** Asks for one range at a time, so that a gesture never piles up work at the server. */
  async function refine() {
    isRefining = true;
    for (let asked = ""; shape && asked !== path();) {
      await loader.load((asked = path()));
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
    isRefining = false;
  }

  return {
    element: el("div", "tab", el("div", "caption", el("span", {}, HINT)), surface.element, empty.element),
    path,
    update() {
      const next = pathTo("", [...SHAPE, "search"]);
      if (next !== shape || !view.has("frame")) select(null);
      surface.redraw();
      if (next !== shape) {
        [shape, isReshaped] = [next, true];
        return void loader.load(path());
      }
      // While the range moves, the blocks at hand are stretched, and finer ones are asked for now and then.
      if (!isRefining) refine();
    },
    leave() {
      shape = "";
      loader.reset();
      select(null);
    },
    focus: () => surface.element.focus(),
  };
}
