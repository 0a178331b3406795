import { button, el, fill } from "../../common/dom.js";
import { change, view } from "../state/view.js";

const NARROWING = ["preset", "filter", "label", "from", "to", "search"];

/** What a tab says when it has nothing to show. */
export class Empty {
  element = el("div", "empty", el("p", "loading", "Loading…"));

  /** @param {string | false} text false if there is something to show */
  say(text) {
    const clear = () => change(Object.fromEntries(NARROWING.map((name) => [name, null])));
    this.element.hidden = !text;
    fill(
      this.element,
      text && el("p", {}, text),
      text && NARROWING.some((name) => view.has(name)) && button("Clear the filters", clear),
    );
  }
}
