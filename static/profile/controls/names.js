// The choice of a name level. Each level shows what it makes of one of this profile's names.

import { el, fill, find } from "../../common/dom.js";
import { NAME_LEVELS } from "../../common/name_levels.js";
import { changeView, nameLevel, onChangeAtRest } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @param {string} names */
export const setNameLevel = (names) => changeView({ names: names === "2" ? null : names });

export function startNames() {
  const [opener, list] = [find("#names-button"), find("#names")];
  const radios = NAME_LEVELS.map(({ level }) =>
    el("input", { type: "radio", name: "names", value: level, onchange: () => setNameLevel(level) }),
  );
  const choices = NAME_LEVELS.map(({ title, about }, index) =>
    el(
      "label",
      {},
      radios[index],
      el("span", {}, el("strong", {}, title), " ", el("span", "muted", about)),
      el("kbd", {}, String(index + 1)),
      el("code", {}, boot.name_example[index]),
    ),
  );
  const areAllEqual = new Set(boot.name_example).size === 1;
  fill(list, ...choices, areAllEqual && el("p", "muted", "This profile’s names read the same at every level."));
  list.addEventListener("beforetoggle", () => {
    const { left, bottom } = opener.getBoundingClientRect();
    list.style.setProperty("--left", `${left}px`);
    list.style.top = `${bottom + 4}px`;
  });
  list.addEventListener("toggle", () => list.matches(":popover-open") && find(":checked", HTMLElement, list).focus());
  // Escape closes the list, and must not also close the details.
  list.onkeydown = (event) => {
    if (event.key === "Escape") event.stopPropagation();
  };
  onChangeAtRest(() => {
    opener.textContent = `${NAME_LEVELS.find(({ level }) => level === nameLevel())?.title} names`;
    for (const radio of radios) radio.checked = radio.value === nameLevel();
  });
}
