// A chart and a table of the steps. A click on a step narrows every view to it.

import { get } from "../../common/api.js";
import { attempt } from "../../common/dialog.js";
import { button, el, fill } from "../../common/dom.js";
import { changeLabel, formatAmount } from "../../common/format.js";
import { apiPath, changeView, toggledValues, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { setStepName, stepNameOf } from "../state/steps.js";
import { categoryBar } from "./categories.js";
import { busyShare, section, splitBar, table, time } from "./parts.js";

/** @import {Overview, Step, Table, FunctionRow} from "../../common/types.js" */

const MAX_STEPS = 300;
const MAX_SUGGESTIONS = 20;

const isChosen = (/** @type {Step} */ { step, paired_with: other }) =>
  view.has("label", `step=${step}`) || view.has("label", `step=${other}`);
const otherLabels = () => view.getAll("label").filter((label) => !label.startsWith("step="));

/** @param {Step} step chosen, or let go if it is chosen already */
const toggle = (step) => changeView({ label: [...otherLabels(), ...(isChosen(step) ? [] : [`step=${step.step}`])] });

/**
 * One step for each number: that of the slowest process. A process may have a number several times, as when each epoch
 * counts from 0, so a key is a number and its repetition.
 * @param {Step[]} steps
 * @param {(step: Step) => string} numberOf
 */
function slowestOfEach(steps, numberOf) {
  /** @type {Map<string, Step>} */
  const slowest = new Map();
  /** @type {Map<string, number>} */
  const repeats = new Map();
  for (const step of steps) {
    const withinProcess = JSON.stringify([step.source, step.rank, step.process, step.step]);
    repeats.set(withinProcess, (repeats.get(withinProcess) ?? 0) + 1);
    const key = `${numberOf(step)} ${repeats.get(withinProcess)}`;
    if (step.time > (slowest.get(key)?.time ?? -1)) slowest.set(key, step);
  }
  return slowest;
}

/**
 * A bar as long as the step. Its colours are what the devices did meanwhile.
 * @param {Step} step
 * @param {number} longest
 */
function stepBar(step, longest) {
  const bar = splitBar(step.split, step.time * step.device_count || 1);
  bar.style.setProperty("--length", `${(step.time / longest) * 100}%`);
  return bar;
}

/**
 * @param {Step[]} steps
 * @param {number} longest
 */
function chart(steps, longest) {
  const column = (/** @type {Step} */ step) => {
    const title = `Step ${step.step}: ${time(step.time)}`;
    // The table has the same buttons, so the keyboard skips these.
    const properties = { title, ariaLabel: title, tabIndex: -1, ariaPressed: String(isChosen(step)) };
    return el("button", { ...properties, onclick: () => toggle(step) }, stepBar(step, longest));
  };
  return el("div", "step-chart", ...steps.map(column));
}

/**
 * @param {{step: Step, before: Step | undefined}[]} pairs each step, with the base's that it is compared to
 * @param {boolean} hasSeveralProcesses
 */
function stepTable(pairs, hasSeveralProcesses) {
  const has = (/** @type {(step: Step) => unknown} */ test) => pairs.some(({ step }) => test(step));
  const rows = pairs.map(({ step, before }) => [
    Object.assign(
      button(`Step ${step.step}`, () => toggle(step), "quiet small"),
      { ariaPressed: String(isChosen(step)) },
    ),
    step.phase ?? "–",
    step.tokens === null ? "–" : formatAmount(step.tokens, "count"),
    step.rank ?? step.source ?? step.process ?? "–",
    time(step.time),
    before?.step ?? "–",
    before ? changeLabel(before.time, step.time, "nanoseconds") : "–",
    time(step.duration),
    time(step.gpu_time),
    busyShare([step.split]),
    time(step.split.compute),
    categoryBar(step),
    time(step.split.exposed_communication),
    time(step.split.exposed_copy),
    time(step.split.idle),
  ]);
  return table(
    [
      "Step",
      has((step) => step.phase) && "Phase",
      has((step) => step.tokens) && "#Tokens",
      hasSeveralProcesses && (has((step) => step.rank ?? step.source) ? "#Longest on rank" : "Longest in process"),
      "#Time",
      has((step) => step.paired_with) && "#Step of the base",
      pairs.some(({ before }) => before) && "#Change",
      has((step) => Math.abs(step.time - step.duration) > step.time / 100) && "#On the host",
      "#Work launched",
      "#Busy",
      "#Compute",
      "By category",
      has((step) => step.split.exposed_communication) && "#Exposed communication",
      has((step) => step.split.exposed_copy) && "#Exposed copies",
      "#Idle",
    ],
    rows,
  );
}

/**
 * A click on a phase narrows every view to its steps.
 * @param {Overview} overview
 */
function phaseTable({ phases, base }) {
  const rows = phases.map((row) => {
    const { phase, step_count: count, step_time: median, tokens_per_second: rate } = row;
    const [label, before] = [`phase=${phase}`, base?.phases.find((other) => other.phase === phase)];
    const choose = () => changeView({ label: toggledValues("label", label, !view.has("label", label)) });
    return [
      Object.assign(button(phase, choose, "quiet small"), { ariaPressed: String(view.has("label", label)) }),
      formatAmount(count, "count"),
      time(median),
      before ? changeLabel(before.step_time, median, "nanoseconds") : "–",
      rate === null ? "–" : formatAmount(Math.round(rate), "count"),
      categoryBar(row),
    ];
  });
  return table(
    [
      "Phase",
      "#Steps",
      "#Median step",
      Boolean(base?.phases.length) && "#Change",
      "#Tokens a second",
      "Compute by category",
    ],
    rows,
  );
}

/** The box in which the user names the range that is a step. It suggests the longest ranges that repeat. */
function nameBox() {
  const suggestions = el("datalist", { id: "step-names" });
  const suggest = async () => {
    const extra = { metric: "host_time", filter: "frame:kind:equal:span", sort: "total", limit: 200 };
    const { rows } = await get(apiPath("top", [], extra));
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { name, calls } of rows)
      counts.set(stepNameOf(name), (counts.get(stepNameOf(name)) ?? 0) + (calls ?? 0));
    const repeated = [...counts].filter(([, count]) => count > 1).slice(0, MAX_SUGGESTIONS);
    fill(suggestions, ...repeated.map(([value]) => el("option", { value })));
  };
  const input = el("input", {
    name: "steps",
    value: view.get("steps") ?? "",
    placeholder: "as the recorder marked",
    spellcheck: false,
    onchange: () => attempt(() => setStepName(input.value.trim())),
  });
  input.setAttribute("list", suggestions.id);
  input.addEventListener("focus", () => attempt(suggest), { once: true });
  return el("label", "row muted", "A step is the range", input, suggestions);
}

/** @param {Overview} overview has all steps, whichever are chosen */
export function stepsSection(overview) {
  const hasHostCalls = boot.profile.metrics.some(({ name }) => name === "host_time");
  if (!hasHostCalls) return null;
  const distinct = [...slowestOfEach(overview.steps, ({ step }) => step)];
  const ofBase = slowestOfEach(overview.base?.steps ?? [], (step) => step.paired_with ?? step.step);
  const pairs = distinct.slice(0, MAX_STEPS).map(([key, step]) => ({ step, before: ofBase.get(key) }));
  const steps = pairs.map(({ step }) => step);
  const longest = Math.max(1, ...steps.map((step) => step.time));
  const hint = !steps.length
    ? "This view has no steps. Name a range that repeats, such as an NVTX one."
    : distinct.length > MAX_STEPS
      ? `These are the first ${MAX_STEPS} of ${distinct.length} steps. Choose a time range to see others.`
      : "A step lasts until the device has done its work. Click one to narrow every view to it.";
  if (boot.form === "file") {
    const tables = [
      overview.phases.length > 0 && phaseTable(overview),
      stepTable(pairs, distinct.length < overview.steps.length),
    ];
    const fixed = section("Steps", ...tables);
    for (const chooser of fixed.querySelectorAll("button")) chooser.replaceWith(chooser.textContent);
    return steps.length ? fixed : null;
  }
  const showAll = () => changeView({ label: otherLabels() });
  return section(
    "Steps",
    el(
      "div",
      "row",
      el("span", "muted", hint),
      otherLabels().length < view.getAll("label").length && button("Show all steps", showAll),
      el("span", "spacer"),
      nameBox(),
    ),
    overview.phases.length > 0 && phaseTable(overview),
    steps.length > 1 && chart(steps, longest),
    steps.length > 0 && stepTable(pairs, distinct.length < overview.steps.length),
  );
}
