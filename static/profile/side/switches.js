// The switches that merge frames or split them.

import { el, fill, find } from "../../common/dom.js";
import { toggleFlag } from "../controls/toolbar.js";
import { boot, isFlagOn, onChangeAtRest } from "../state/view.js";

/** `tabs` are those that follow the flag. In an HTML file, all but `collapse` are as they were exported. */
const SWITCHES = [
  {
    flag: "merge_numbered",
    title: "Merge numbered siblings",
    about: "layer_0 and layer_1 as layer_*",
    tabs: "flamegraph tree functions callers timeline kernels",
    isOffered: boot.form !== "file",
  },
  {
    flag: "collapse",
    title: "Collapse recursion",
    about: "a run of equal frames once",
    tabs: "flamegraph tree callers timeline",
    isOffered: true,
  },
  {
    flag: "lines",
    title: "Lines",
    about: "a frame for each line or address",
    tabs: "flamegraph tree callers timeline",
    isOffered: boot.form !== "file",
  },
  {
    flag: "shapes",
    title: "Shapes",
    about: "operators by their inputs",
    tabs: "flamegraph tree functions callers timeline kernels",
    isOffered: boot.has_shapes,
  },
].filter(({ isOffered }) => isOffered);

export function startSwitches() {
  const items = SWITCHES.map(({ flag, title, about, tabs }) => {
    const onchange = () => toggleFlag(flag);
    const box = el("input", { type: "checkbox", role: "switch", className: "switch", ariaLabel: title, onchange });
    onChangeAtRest(() => (box.checked = isFlagOn(flag)));
    const item = el("li", {}, el("label", "preset", box, el("span", {}, title, el("small", {}, about))));
    item.dataset.tabs = tabs;
    return item;
  });
  fill(find("#switches ul"), ...items);
}
