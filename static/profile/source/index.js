// The Source tab: the selected function's file, with the weights of its lines.

import { get } from "../../common/api.js";
import { attempt } from "../../common/dialog.js";
import { button, el, fill } from "../../common/dom.js";
import { formatPercent } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { formatWeight, showSummary, summary } from "../state/summary.js";
import { SAMPLE_STAGES, apiPath, changeView, isLineKey, view } from "../state/view.js";
import { boot } from "../state/boot.js";
import { EmptyState } from "../tabs/empty.js";
import { offerInstructions } from "./assembly.js";
import { attachSources, chooseSources, findSources, removeSource } from "./attach.js";
import { LINE_HEIGHT, coloured, showLines } from "./lines.js";

/**
 * @import {Source, SourceLine, Token} from "../../common/types.js"
 * @import {Tab} from "../tabs/index.js"
 */

/** These formats have one line for each function, or for each that was already running when the recording began. */
const ONE_LINE_FORMATS = ["kineto", "pstats"];
const HOT_LINE_BUTTONS = 5;
const LEAST_HOT_SHARE = 0.01;

/** @type {string | null} the file that the tab shows, if it is open */
export let shownFile = null;

/** @param {boolean} isFolder */
const choose = (isFolder) =>
  chooseSources(isFolder, (files) => attempt(async () => attachSources(await findSources(files, shownFile))));

/** What the bar says when the file's text is not there. */
function missingTextNote() {
  if (!boot.may_read_source) return el("span", "left-out", "This link shows the figures, but not the source.");
  if (!boot.may_change) return el("span", "left-out", "This file is not attached to the profile.");
  return el(
    "span",
    "left-out",
    "Drop this file or its project’s folder here to see the code.",
    button("Choose files", () => choose(false)),
    button("Choose a folder", () => choose(true)),
  );
}

/** @param {Source} reply */
function title({ function: shown, callee, file, self_without_line: withoutLine }) {
  return el(
    "span",
    "grow source-title",
    callee && el("span", { className: "clip", title: callee.name }, `${callee.name} has no lines. Called most from`),
    el("strong", { className: "clip", title: shown?.name ?? "" }, shown?.name),
    el("span", { className: "clip", title: file ?? "" }, file),
    ONE_LINE_FORMATS.includes(boot.profile.format) && el("span", "clip", "This format gives a function only one line."),
    withoutLine !== 0 && el("span", {}, `${formatWeight(withoutLine)} has no line.`),
  );
}

/** The line that the view selects, as a row of the function table by line does. */
function selectedLine() {
  const key = view.get("frame") ?? "";
  return isLineKey(key) ? parseInt(key.split("-")[1], 16) : null;
}

/** @returns {Tab} */
function sourceTab() {
  const table = el("div", { className: "source", role: "table", ariaLabel: "Source", tabIndex: 0 });
  const [bar, empty] = [el("div", "hint"), new EmptyState()];
  /** @type {SourceLine[]} */
  let lines = [];
  /** @type {HTMLElement[]} */
  let rows = [];
  /** The function that was last scrolled to. While that stays the same, so does the scroll position. */
  let scrolledTo = "";
  /** The syntax colours of the shown file by line number, each with the text that they are of. */
  const colours = { file: "", /** @type {Map<number | null, {text?: string, tokens: Token[]}>} */ ofLine: new Map() };
  const path = (/** @type {string | null} */ detail = null) =>
    apiPath("source", [...SAMPLE_STAGES, "names", "frame"], { detail });

  /**
   * @param {number} index
   * @param {boolean} scrolls
   */
  function markLine(index, scrolls) {
    table.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (index < 0) return;
    rows[index].ariaCurrent = "true";
    if (scrolls) table.scrollTop = index * LINE_HEIGHT - table.clientHeight * 0.4;
  }

  /** The file's heaviest lines, by self weight if any has some. */
  function hotLineButtons() {
    const weightOf = lines.some(({ self = 0 }) => Math.abs(self) >= LEAST_HOT_SHARE * Math.abs(summary.matched))
      ? "self"
      : "total";
    const hottest = [...lines.entries()]
      .filter(([, line]) => Math.abs(line[weightOf] ?? 0) >= LEAST_HOT_SHARE * Math.abs(summary.matched))
      .sort(([, a], [, b]) => Math.abs(b[weightOf] ?? 0) - Math.abs(a[weightOf] ?? 0));
    const buttons = hottest.slice(0, HOT_LINE_BUTTONS).map(([index, line]) => {
      const share = formatPercent(line[weightOf] ?? 0, summary.matched);
      const goToLine = button(`${line.line}`, () => markLine(index, true));
      return Object.assign(goToLine, { title: `Line ${line.line}: ${share} ${weightOf}` });
    });
    return buttons.length > 0 && el("span", "row nowrap", `Most ${weightOf} in the file:`, ...buttons);
  }

  function applyColours() {
    lines.forEach(({ line, text }, index) => {
      const known = colours.ofLine.get(line);
      if (known && known.text === text) rows[index].lastElementChild?.replaceChildren(...coloured(known.tokens));
    });
  }

  /**
   * Colours take the server a moment, so they are asked for after the text is shown. Without them the tab still works.
   * @param {string} file
   * @param {SourceLine | undefined} marked
   */
  async function showColours(file, marked) {
    if (colours.file !== file) Object.assign(colours, { file, ofLine: new Map() });
    applyColours();
    if (marked && colours.ofLine.get(marked.line)?.text === marked.text) return;
    /** @type {Source | null} */
    const reply = await get(path("verbose")).catch(() => null);
    if (reply?.file !== colours.file) return;
    for (const { line, text, tokens } of reply.lines) if (tokens) colours.ofLine.set(line, { text, tokens });
    applyColours();
  }

  /** @param {string | false} text */
  function setMessage(text) {
    table.hidden = bar.hidden = Boolean(text);
    empty.setMessage(text);
  }

  /** @param {Source} reply */
  function show(reply) {
    showSummary(reply);
    shownFile = reply.file ?? null;
    const subject = reply.callee ? `Neither ${reply.callee.name.slice(0, 200)} nor its callers have` : "No frame has";
    setMessage(!shownFile && `${subject} a source line in this view.`);
    if (!shownFile) return;
    lines = reply.lines;
    rows = showLines(table, lines, reply.base_total !== undefined);
    if (reply.has_addresses && boot.may_read_source && reply.base_total === undefined)
      lines.forEach((line, index) => line.key && offerInstructions(rows[index], line));
    const attached = boot.may_change && reply.attached_as;
    const remove = attached && button("Remove the source", () => attempt(() => removeSource(attached)), "quiet small");
    fill(bar, title(reply), hotLineButtons(), reply.has_text ? remove : missingTextNote());

    const indexOf = (/** @type {number | null | undefined} */ number) =>
      number ? lines.findIndex(({ line }) => line === number) : -1;
    const candidates = [
      indexOf(reply.callee ? null : selectedLine()),
      indexOf(reply.hottest_line),
      lines.findIndex((line) => line.is_in_function),
    ];
    const marked = candidates.find((index) => index >= 0) ?? -1;
    const place = JSON.stringify([shownFile, reply.has_text, reply.metric.name, lines[marked]?.line]);
    markLine(marked, place !== scrolledTo && !table.dataset.isClicked);
    delete table.dataset.isClicked;
    scrolledTo = place;
    if (reply.has_text) showColours(shownFile, lines[marked]);
  }

  // A click on a line selects its function, and leaves the file where it is.
  table.onclick = ({ target }) => {
    const row = target instanceof Element && target.closest("[data-key]");
    if (!(row instanceof HTMLElement) || !getSelection()?.isCollapsed || row.dataset.key === view.get("frame")) return;
    table.dataset.isClicked = "true";
    changeView({ frame: row.dataset.key ?? null });
  };

  const loader = new Loader(show, () =>
    setMessage("This view hides the selected frame. Select another in the graph or the table."),
  );
  setMessage("Loading…");
  return {
    element: el("div", "tab", bar, table, empty.element),
    path,
    update: () => void loader.load(path()),
    leave() {
      loader.reset();
      [shownFile, scrolledTo] = [null, ""];
    },
    focus: () => table.focus(),
  };
}

/** @type {import("../tabs/index.js").TabEntry} */
export const SOURCE_TAB = {
  key: "source",
  name: "Source",
  isOffered: boot.has_lines,
  ignores: ["paths", "groups", "lines", "shapes", "collapse", "merge_numbered"],
  create: sourceTab,
};
