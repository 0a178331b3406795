// Steps through the search's matches in the flame graph, including those outside the zoom or too narrow to see.

import { button, el, fill } from "../../common/dom.js";
import { Loader } from "../state/loader.js";
import { FRAME_STAGES, changeView, apiPath, view } from "../state/view.js";

/**
 * @import {Matches} from "../../common/types.js"
 * @import {Flame} from "../draw/flame.js"
 */

/** A match with at least this share of the graph's width can be seen without zooming to it. */
const VISIBLE_SHARE = 0.004;

export class MatchStepper {
  element = el("div", { className: "matches", role: "status" });
  /** @type {Matches | null} */
  #reply = null;
  /** @type {string[]} the matches' call paths. Their order is fixed at the first step, since later steps may zoom. */
  #order = [];
  #position = -1;
  #loader = new Loader((/** @type {Matches} */ reply) => {
    this.#reply = reply;
    this.#restart();
    this.draw();
  });
  /** @type {string | null} the zoom at the latest step */
  #focusAtLastStep = null;
  #flame;
  #whenDrawn;

  /**
   * @param {Flame} flame
   * @param {() => Promise<unknown>} whenDrawn resolves once the flame graph shows the current view
   */
  constructor(flame, whenDrawn) {
    this.#flame = flame;
    this.#whenDrawn = whenDrawn;
  }

  update() {
    if (view.get("focus") !== this.#focusAtLastStep) this.#restart();
    if (view.get("search")?.trim())
      this.#loader.load(apiPath("matches", [...FRAME_STAGES, "invert", "search", "group"], { detail: "basic" }));
    else this.leave();
  }

  leave() {
    this.#loader.reset();
    this.#reply = null;
    this.#restart();
    this.draw();
  }

  #restart() {
    this.#order = [];
    this.#position = -1;
  }

  /** @param {string} path */
  #isOutsideZoom(path) {
    const layout = this.#flame.layout;
    const zoomed = layout?.callPath(layout.graph.focus_node);
    return Boolean(zoomed) && !`${path}.`.startsWith(`${zoomed}.`) && !`${zoomed}.`.startsWith(`${path}.`);
  }

  /**
   * The call paths of all matches, with those inside the zoom first. The server lists only the widest matches. If it
   * has left some out, the matches in the current graph are added.
   */
  #paths() {
    const layout = this.#flame.layout;
    const listed = this.#reply?.matches.map(({ focus }) => focus) ?? [];
    const inGraph =
      this.#reply?.has_more && layout
        ? layout
            .matches()
            .slice(0, 1000)
            .map((node) => layout.callPath(node))
        : [];
    return [...new Set([...listed, ...inGraph])].sort(
      (a, b) => Number(this.#isOutsideZoom(a)) - Number(this.#isOutsideZoom(b)),
    );
  }

  draw() {
    if (!this.#reply) return fill(this.element);
    const paths = this.#order.length ? this.#order : this.#paths();
    const outside = paths.filter((path) => this.#isOutsideZoom(path)).length;
    const count = `${paths.length}${this.#reply.has_more ? "+" : ""}`;
    const found =
      this.#position < 0
        ? `${count} ${count === "1" ? "match" : "matches"}`
        : `Match ${this.#position + 1} of ${count}`;
    const where =
      outside && this.#position < 0 ? `, ${outside === paths.length ? "all" : outside} outside the zoom` : "";
    fill(
      this.element,
      el("span", where && "note", paths.length ? found + where : "No match"),
      paths.length > 0 && button("‹", () => this.step(-1), "quiet icon small", "Previous match (N)"),
      paths.length > 0 && button("›", () => this.step(1), "quiet icon small", "Next match (n)"),
    );
  }

  /** @param {number} step 1 or -1 */
  async step(step) {
    await Promise.all([this.#loader.settled, this.#whenDrawn()]);
    if (!this.#order.length) this.#order = this.#paths();
    if (!this.#order.length) return;
    // From the starting position, -1, a step forward goes to the first match and a step back goes to the last.
    this.#position = (Math.max(this.#position, step < 0 ? 0 : -1) + step + this.#order.length) % this.#order.length;
    const path = this.#order[this.#position];
    this.#focusAtLastStep = view.get("focus");
    if (!this.#isVisible(path)) {
      const total = this.#reply?.matches.find(({ focus }) => focus === path)?.total ?? 0;
      // Zoom out if the match is wide enough to see in the whole graph. Otherwise zoom to the match itself.
      const isVisibleZoomedOut = total > 0 && total >= VISIBLE_SHARE * (this.#reply?.matched ?? 0);
      this.#focusAtLastStep = isVisibleZoomedOut && this.#focusAtLastStep ? null : path;
      changeView({ focus: this.#focusAtLastStep }, "match");
      await this.#whenDrawn();
    }
    this.#flame.moveTo(Math.max(0, this.#flame.layout?.find(path) ?? 0));
    this.draw();
  }

  /** @param {string} path */
  #isVisible(path) {
    const layout = this.#flame.layout;
    const node = layout?.find(path) ?? -1;
    return Boolean(layout && node >= 0 && layout.width[node] >= VISIBLE_SHARE * layout.width[layout.graph.focus_node]);
  }
}
