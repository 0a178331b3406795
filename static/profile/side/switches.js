// The switches that merge frames or split them.

import { el, fill, find } from "../../common/dom.js";
import { toggleFlag } from "../controls/toolbar.js";
import { isFlagOn, onChangeAtRest } from "../state/view.js";
import { boot } from "../state/boot.js";

/** In an HTML file, all but `collapse` are as they were exported. */
const SWITCHES = [
  {
    flag: "merge_numbered",
    title: "Merge numbered siblings",
    about: "layer_0 and layer_1 as layer_*",
    isOffered: boot.form !== "file",
  },
  {
    flag: "collapse",
    title: "Collapse recursion",
    about: "a run of equal frames once",
    isOffered: true,
  },
  {
    flag: "lines",
    title: "Lines",
    about: "a frame for each line or address",
    isOffered: boot.form !== "file",
  },
  {
    flag: "shapes",
    title: "Shapes",
    about: "operators by their inputs",
    isOffered: boot.has_shapes,
  },
].filter(({ isOffered }) => isOffered);

export function startSwitches() {
  const items = SWITCHES.map(({ flag, title, about }) => {
    const onchange = () => toggleFlag(flag);
    const box = el("input", { type: "checkbox", role: "switch", className: "switch", ariaLabel: title, onchange });
    onChangeAtRest(() => (box.checked = isFlagOn(flag)));
    const item = el("li", {}, el("label", "preset", box, el("span", {}, title, el("small", {}, about))));
    item.dataset.control = flag;
    return item;
  });
  fill(find("#switches ul"), ...items);
}
