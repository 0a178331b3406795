// The lines above the graph: failures, and warnings about the recording or the view.

import { button, el, fill, find, withInlineCode } from "../../common/dom.js";
import { announceChange, changeView, onChange, view } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @type {Map<unknown, string>} */
const failures = new Map();
/** @type {Set<string>} */
const dismissed = new Set();
/** @type {string[]} */
let viewWarnings = [];
/** What the list shows now, as JSON. The list is redrawn only when this changes. */
let drawnState = "";

export function showNotices() {
  const warnings = [...boot.notices, ...boot.profile.warnings, ...viewWarnings].filter((text) => !dismissed.has(text));
  const [failure] = failures.values();
  const state = JSON.stringify([failure, warnings]);
  if (state === drawnState) return;
  drawnState = state;
  /** @param {string} text */
  const dismiss = (text) => () => {
    dismissed.add(text);
    showNotices();
  };
  fill(
    find("#notices"),
    failure &&
      el(
        "li",
        {},
        el(
          "span",
          { className: "grow problem", role: "alert" },
          ...withInlineCode(`${failure} The page may be out of date.`),
        ),
        button("Try again", announceChange),
      ),
    ...warnings.map((text) =>
      el(
        "li",
        {},
        el("span", "grow", ...withInlineCode(text)),
        button("×", dismiss(text), "quiet icon small", "Dismiss"),
      ),
    ),
  );
}

/**
 * @param {unknown} source
 * @param {string | null} message null once the source works again
 */
export function setFailure(source, message) {
  if (message) failures.set(source, message);
  else failures.delete(source);
  showNotices();
}

/** @param {string[]} warnings */
export function setWarnings(warnings) {
  viewWarnings = warnings;
  showNotices();
}

/** The note that the view's sender has written. */
export function startNote() {
  const box = find("#shared-note");
  const remove = button("×", () => changeView({ note: null }), "quiet icon small", "Remove the note");
  const text = el("span", "grow");
  fill(box, el("span", "muted", "Note"), text, remove);
  onChange(() => {
    box.hidden = !view.has("note");
    text.textContent = view.get("note");
  });
}
