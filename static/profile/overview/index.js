// The Overview tab, and the busy share in the status line that leads to it.

import { el, fill, find } from "../../common/dom.js";
import { Loader } from "../state/loader.js";
import { showSummary } from "../state/summary.js";
import { SAMPLE_STAGES, apiPath, onChangeAtRest, tabKey, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { EmptyState } from "../tabs/empty.js";
import { categoriesSection } from "./categories.js";
import { MAX_ROOMY_ROWS, devicesSection } from "./devices.js";
import { findingsSection } from "./findings.js";
import { busyShare, lowComputeShare, sumOf, viewLink } from "./parts.js";
import { ranksSection } from "./ranks.js";
import { stepsSection } from "./steps.js";
import { collectivesSection, gapsSection } from "./waits.js";

/**
 * @import {Overview} from "../../common/types.js"
 * @import {Tab} from "../tabs/index.js"
 */

const PARAMS = [...SAMPLE_STAGES, "names", "peak"];

/** @returns {Tab} */
function overviewTab() {
  const [top, steps, bottom] = [el("div"), el("div"), el("div")];
  const page = el(
    "div",
    { className: "overview", tabIndex: 0, role: "group", ariaLabel: "Overview" },
    top,
    steps,
    bottom,
  );
  const empty = new EmptyState();
  /** @type {Overview | null} */
  let latest = null;
  /** @type {Overview | null} the reply without a choice of steps, so that the others stay in the table */
  let withAllSteps = null;
  const otherLabels = () => view.getAll("label").filter((label) => !label.startsWith("step="));
  const hasChosenSteps = () => otherLabels().length < view.getAll("label").length;
  const drawSteps = () => fill(steps, withAllSteps && stepsSection(withAllSteps));
  const draw = () => {
    if (!latest) return;
    const hasTime = sumOf(latest.devices, "span") > 0;
    const sections = hasTime ? [devicesSection(latest), findingsSection(latest.findings)] : [];
    const ranks = hasTime && ranksSection(latest);
    // The ranks, or many devices, would push the findings out of sight.
    if (ranks || latest.devices.length > MAX_ROOMY_ROWS) sections.reverse();
    fill(top, ranks, ...sections, categoriesSection(latest));
    fill(bottom, collectivesSection(latest), gapsSection(latest));
    empty.setMessage(!hasTime && !hasChosenSteps() && "No device has work in this view.");
  };
  const loader = new Loader((/** @type {Overview} */ reply) => {
    // Against a base with no time in the view, every figure would show as new.
    latest = sumOf(reply.base?.devices ?? [], "span") ? reply : { ...reply, base: undefined };
    if (!hasChosenSteps()) withAllSteps = latest;
    showSummary(reply);
    draw();
    drawSteps();
  });
  const stepsLoader = new Loader((/** @type {Overview} */ reply) => {
    withAllSteps = reply;
    drawSteps();
  });
  const path = () => apiPath("utilization", PARAMS);
  return {
    element: el("div", "tab", page, empty.element),
    path,
    update() {
      loader.load(path());
      if (hasChosenSteps()) stepsLoader.load(apiPath("utilization", PARAMS, { label: otherLabels() }));
      else stepsLoader.reset();
      // The links' addresses hold the whole view.
      draw();
    },
    leave() {
      loader.reset();
      stepsLoader.reset();
    },
    focus: () => page.focus(),
  };
}

export function startBusyShare() {
  if (!boot.has_devices) return;
  let text = "";
  const draw = () =>
    fill(find("#gpu-busy"), text && tabKey() !== "overview" && viewLink(text, { tab: "overview", sort: null }));
  const loader = new Loader((/** @type {Overview} */ { devices }) => {
    const compute = lowComputeShare(devices);
    text = sumOf(devices, "span") ? `GPU busy ${busyShare(devices)}${compute ? `, compute ${compute}` : ""}` : "";
    draw();
  });
  onChangeAtRest(() => {
    loader.load(apiPath("utilization", ["selection", "base"], { detail: "basic" }));
    draw();
  });
}

/** @type {import("../tabs/index.js").TabEntry} */
export const OVERVIEW_TAB = {
  key: "overview",
  name: "Overview",
  isOffered: boot.has_devices,
  ignores: ["paths", "groups", "lines", "shapes", "collapse", "merge_numbered"],
  fixes: { metric: "gpu_time" },
  showsKernels: true,
  create: overviewTab,
};
