// A filter in words.

import { el } from "../../common/dom.js";
import { SOURCE_FILTER_CAPTIONS } from "../source_lines.js";

/** @type {Record<string, string>} */
const ACTIONS = {
  "frame:not_": "Hide",
  "frame:": "Only frames:",
  "stack:": "Only stacks through",
  "stack:not_": "Drop stacks through",
};
/** @type {Record<string, string>} */
const FIELDS = { function: "full name", name: "short name", binary: "library", shown: "name" };
/** @type {Record<string, string>} */
const MATCHES = { equal: "", contains: "containing ", starts_with: "starting with ", matches: "matching " };
/** The long expressions that the links of findings have, by their starts. */
const OF_FINDINGS = [
  { start: "stack:name:matches:^(enumerate\\(DataLoader", caption: "Only stacks through the data loader" },
  { start: "stack:name:matches:(?-i)^(aten::(item|", caption: "Only stacks through calls that wait for the GPU" },
];

/**
 * The dialog's option for a filter's field. The fields `name1` to `nameraw` share the option "shown".
 * @param {string} subject
 */
export const dialogFieldOf = (subject) => (/^name./.test(subject) ? "shown" : subject);

/**
 * Splits a filter. `frame:key2:not_equal:abc` has the action "frame:not_", the subject "key2", the match "equal", the
 * value "abc" and the level "2". Only a filter on keys has a level.
 * @param {string} filter
 */
export function parseFilter(filter) {
  const [, scope, subject, not = "", match, value] = /^(\w+):(\w+):(not_)?(\w+):(.*)$/s.exec(filter) ?? [];
  return {
    action: `${scope}:${not}`,
    subject,
    match,
    value,
    level: subject.startsWith("key") ? subject.slice(3) : null,
  };
}

/**
 * @param {string} filter
 * @param {(level: string, key: string) => string} [nameOf] for a filter on keys
 */
export function filterInWords(filter, nameOf = (_, key) => key) {
  const caption =
    SOURCE_FILTER_CAPTIONS.get(filter) ?? OF_FINDINGS.find(({ start }) => filter.startsWith(start))?.caption;
  if (caption) return [caption];
  const { action, subject, match, value, level } = parseFilter(filter);
  const keys = value.split(",");
  const what = level ? nameOf(level, keys[0]) : value;
  return [
    `${ACTIONS[action]} `,
    !level && `${FIELDS[dialogFieldOf(subject)] ?? subject} ${MATCHES[match]}`,
    el("strong", {}, what.length > 90 ? `${what.slice(0, 90)}…` : what),
    level && keys.length > 1 && ` or ${keys.length - 1} more`,
  ];
}
