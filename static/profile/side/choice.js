import { el } from "../../common/dom.js";

/**
 * A line of a list to tick: a label's value, or a kernel.
 * @param {{id: string, text: (string | Node)[], title: string, note: string, checked: boolean}} line
 * @param {(isOn: boolean) => void} choose
 */
export function choice({ id, text, title, note, checked }, choose) {
  const box = el("input", { type: "checkbox", name: id, checked, onchange: () => choose(box.checked) });
  return el(
    "li",
    {},
    el("label", { className: "check", title }, box, el("span", "grow clip", ...text), el("span", "muted number", note)),
  );
}
