// The side bar shows one pane at a time, so that a long list of kernels never pushes the labels out of sight.

import { el, fill, find } from "../../common/dom.js";
import { onChangeAtRest, view } from "../state/view.js";

/** `count` is how many of the pane's choices are on. */
const PANES = [
  { id: "hiding", name: "Presets", isOffered: true, count: 0 },
  { id: "picker", name: "Kernels", isOffered: false, count: 0 },
  { id: "labels", name: "Labels", isOffered: false, count: 0 },
];
let openPane = PANES[0];

const offered = () => PANES.filter(({ isOffered }) => isOffered);

/** @param {typeof openPane} pane */
function open(pane) {
  openPane = pane;
  find("#side").scrollTop = 0;
  draw();
}

function draw() {
  if (!openPane.isOffered) openPane = PANES[0];
  const buttons = offered().map((pane) => {
    const properties = { name: pane.id, ariaPressed: String(pane === openPane) };
    const count = pane.count > 0 && el("span", "tag", String(pane.count));
    return el("button", { ...properties, onclick: () => open(pane) }, pane.name, count);
  });
  fill(find("#panes"), ...buttons);
  find("#panes").hidden = buttons.length < 2;
  for (const pane of PANES) find(`#${pane.id}`).hidden = pane !== openPane;
}

/**
 * @param {"hiding" | "picker" | "labels"} id
 * @param {{isOffered: boolean, count: number}} state
 */
export function setPane(id, { isOffered, count }) {
  const pane = PANES.find((pane) => pane.id === id);
  if (!pane || (pane.isOffered === isOffered && pane.count === count)) return;
  Object.assign(pane, { isOffered, count });
  draw();
}

export function startPanes() {
  onChangeAtRest(() =>
    setPane("hiding", { isOffered: true, count: view.getAll("preset").length + view.getAll("filter").length }),
  );
}
