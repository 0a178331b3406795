// The keyboard shortcuts, and the dialog that lists them.

import { openDialog } from "../../common/dialog.js";
import { el, fill, find, term } from "../../common/dom.js";
import { copySelected } from "../details/index.js";
import { RANGE_KEYS } from "../state/range.js";
import { toggleOnlyMyCode } from "../side/presets.js";
import { hasSourceLines, toggleSourceLines } from "../source_lines.js";
import { currentTab, stepTab } from "../tabs/index.js";
import { setNameLevel } from "./names.js";
import { toggleFlag, toggleLines } from "./toolbar.js";
import { WINDOW_KEYS } from "../state/window.js";
import { changeView, tabKey, view } from "../state/view.js";
import { boot } from "../state/boot.js";

/**
 * @typedef {object} Shortcut
 * @property {string[]} keys
 * @property {string} about
 * @property {(key: string) => void} [action] is absent if the focused graph or table handles the keys itself
 */

/** @type {Shortcut} */
const SOURCE_LINES = { keys: ["k"], about: "The source lines that launch kernels, and back", action: showSourceLines };

/** @type {Shortcut[]} */
const FRAME_SHORTCUTS = [
  { keys: ["l"], about: "Lines", action: toggleLines },
  { keys: ["#"], about: "Merge numbered siblings", action: () => toggleFlag("merge_numbered") },
];

/**
 * A shortcut for a button, if this form of the page has the button.
 * @param {string} key
 * @param {string} about
 * @param {string} selector
 * @returns {Shortcut[]}
 */
const forButton = (key, about, selector) =>
  document.querySelector(selector) ? [{ keys: [key], about, action: () => find(selector).click() }] : [];

/** @type {Shortcut[]} */
const SHORTCUTS = [
  { keys: ["/"], about: "Search; Enter goes to the results", action: () => find("#search", HTMLInputElement).select() },
  {
    keys: ["n", "N"],
    about: "The next and previous match in the flame graph",
    action: (key) => goToMatch(key === "n" ? 1 : -1),
  },
  { keys: ["g"], about: "Go to the graph or table", action: () => currentTab().focus() },
  { keys: ["←", "↑", "↓", "→"], about: "Move between frames or rows" },
  { keys: ["Enter"], about: "Select the frame and zoom to it" },
  { keys: ["."], about: "The frame’s menu: hide it, show its callers or kernels" },
  { keys: ["y"], about: "Copy the frame’s name", action: copySelected },
  {
    keys: ["Escape"],
    about: "Close the details, then zoom out",
    action: stepBack,
  },
  {
    keys: ["1", "2", "3", "4", "5", "6"],
    about: "Names, from the shortest to mangled",
    action: (key) => setNameLevel(key === "6" ? "raw" : key),
  },
  { keys: ["m"], about: "Only my code", action: toggleOnlyMyCode },
  ...forButton("f", "Add a filter", "#add-filter"),
  { keys: ["i"], about: "Invert", action: () => toggleFlag("invert") },
  { keys: ["r"], about: "Collapse recursion", action: () => toggleFlag("collapse") },
  ...(boot.form === "file" ? [] : FRAME_SHORTCUTS),
  ...(hasSourceLines ? [SOURCE_LINES] : []),
  { keys: ["t", "T"], about: "Next and previous tab", action: (key) => stepTab(key === "t" ? 1 : -1) },
  {
    keys: ["+", "-", "[", "]"],
    about: "Zoom and pan the flame graph. In another tab, or on the activity strip, the time range",
    action: zoomOrPan,
  },
  ...forButton("c", "Compare", "#compare"),
  ...forButton("e", "Export", "#export"),
  ...forButton("s", "Share", "#share"),
  { keys: ["?"], about: "This list", action: showHelp },
];

function stepBack() {
  if (view.has("frame") && tabKey() !== "callers") changeView({ frame: null });
  else changeView(view.has("window") ? { window: null } : { focus: null });
}

/** @param {string} key */
function zoomOrPan(key) {
  if (tabKey() === "flamegraph" && !document.activeElement?.closest("#activity")) WINDOW_KEYS[key]();
  else if (boot.duration) RANGE_KEYS[key]();
}

function showSourceLines() {
  toggleSourceLines();
  currentTab().focus();
}

/** @param {number} step */
function goToMatch(step) {
  currentTab().focus();
  currentTab().stepToMatch?.(step);
}

function showHelp() {
  const terms = SHORTCUTS.flatMap(({ keys, about }) =>
    term(el("span", {}, ...keys.flatMap((key) => [el("kbd", {}, key), " "])), about),
  );
  fill(find(".terms", HTMLElement, openDialog("help-dialog")), ...terms);
}

export function startKeys() {
  find("#help").onclick = showHelp;
  find("#search").addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && goToMatch(shiftKey ? -1 : 1));
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof Element &&
      event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
    const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isTyping || hasModifier || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const key = event.key === "=" ? "+" : event.key;
    const action = SHORTCUTS.find(({ keys }) => keys.includes(key))?.action;
    if (action) event.preventDefault();
    action?.(key);
  });
}
