// The tabs. A tab is created when it is first opened.

import { el, fill, find } from "../../common/dom.js";
import { showLegend } from "../draw/colors.js";
import { withoutSourceLineFilters } from "../source_lines.js";
import { hideTooltip } from "../controls/tooltip.js";
import { changeView, offerTabs, onChange, openTab, tabUses } from "../state/view.js";

/**
 * @typedef {object} Tab
 * @property {HTMLElement} element
 * @property {() => string} path the API request that gives what the tab shows
 * @property {() => void} update shows the current view
 * @property {() => Record<string, string[]>} [exportParams] narrows an export to the samples that the tab shows
 * @property {() => void} leave
 * @property {() => void} focus
 * @property {(step: number) => void} [stepToMatch] moves to the next or previous frame that the search finds
 */

/**
 * A tab's one declaration. The source line filters hide every kernel, so a tab that `showsKernels` drops them.
 * A tab that is `within` another shares that tab's button.
 * @typedef {import("../state/view.js").TabRules &
 *   {isOffered: boolean, showsKernels?: boolean, within?: string, create: () => Tab, instance?: Tab}} TabEntry
 */

/** @type {TabEntry[]} */
let entries = [];

const currentEntry = () => /** @type {TabEntry} */ (openTab());

const withButtons = () => entries.filter(({ within }) => !within);
const currentButton = () => withButtons().findIndex(({ key }) => key === (currentEntry().within ?? currentEntry().key));

export const currentTab = () => (currentEntry().instance ??= currentEntry().create());

/** @param {TabEntry} entry */
const switchTo = ({ key, showsKernels }) =>
  changeView({
    tab: key === "flamegraph" ? null : key,
    sort: null,
    ...(showsKernels && { filter: withoutSourceLineFilters() }),
  });

/** @param {number} step */
export function stepTab(step) {
  const tabs = withButtons();
  switchTo(tabs[(currentButton() + step + tabs.length) % tabs.length]);
}

function hasFocus() {
  const { activeElement: focused, body } = document;
  return focused !== body && focused?.checkVisibility() && !focused.matches(":disabled");
}

/** @param {TabEntry[]} tabs */
export function startTabs(tabs) {
  offerTabs((entries = tabs.filter(({ isOffered }) => isOffered)));
  const [list, panel] = [find("#tabs"), find("#panel")];
  const buttons = withButtons().map((entry) =>
    el("button", { role: "tab", onclick: () => switchTo(entry) }, entry.name),
  );
  fill(list, ...buttons);
  list.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    stepTab(step);
    buttons[currentButton()].focus();
  };
  const rows = find("#rows", HTMLSelectElement);
  rows.onchange = () => changeView({ tab: rows.value, sort: null, frame: null });
  /** @type {Tab | undefined} */
  let shownTab;
  onChange(() => {
    const [{ key, name }, tab] = [currentEntry(), currentTab()];
    const hadFocus = document.activeElement !== document.body;
    // A later listener may remove, hide or disable the control that made this change. The tab then takes the focus.
    queueMicrotask(() => hadFocus && !hasFocus() && tab.focus());
    if (tab !== shownTab) {
      const focusFollowsTab = document.activeElement?.closest("#panel, #details");
      shownTab?.leave();
      hideTooltip();
      fill(panel, tab.element);
      showLegend(() => []);
      if (focusFollowsTab) tab.focus();
      shownTab = tab;
      panel.ariaLabel = name;
      rows.value = key;
      // On a narrow screen the row of tabs scrolls.
      list.scrollLeft = buttons[currentButton()].offsetLeft - list.clientWidth / 2;
    }
    buttons.forEach((button, index) =>
      Object.assign(button, {
        ariaSelected: String(index === currentButton()),
        tabIndex: index === currentButton() ? 0 : -1,
      }),
    );
    for (const control of document.querySelectorAll("[data-control]"))
      control.toggleAttribute("hidden", !tabUses(control.getAttribute("data-control") ?? ""));
    tab.update();
  });
}
