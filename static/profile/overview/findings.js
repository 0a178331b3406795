// The findings, each with a link to the view that shows it.

import { el } from "../../common/dom.js";
import { view } from "../state/view.js";
import { freshStart, section, time, viewLink } from "./parts.js";

/**
 * @import {Finding} from "../../common/types.js"
 * @import {Changes} from "../state/view.js"
 */

/** @param {{view: string}} finding */
export function changesFor(finding) {
  const params = new URLSearchParams(finding.view);
  /** @type {Changes} */
  const changes = { ...freshStart(), metric: null, filter: null, label: null, group: null, lines: null };
  for (const name of params.keys()) changes[name] = params.getAll(name);
  changes.preset = [...new Set([...view.getAll("preset"), ...params.getAll("preset")])];
  return changes;
}

/** @param {Finding} finding */
function item(finding) {
  const { code, view: query } = finding;
  const line = code && `${code.file.split(/[/\\]/).pop()}${code.line ? `:${code.line}` : ""}`;
  const tab = new URLSearchParams(query).get("tab");
  const isTable = tab === "kernels" || tab === "operators";
  const label = isTable ? `Show the ${tab}` : line ? `Show ${line}` : `Show in ${tab ?? "graph"}`;
  return el(
    "li",
    {},
    el("strong", "number", time(finding.time)),
    el("p", {}, finding.text),
    viewLink(label, changesFor(finding), "button small"),
  );
}

/** @param {Finding[]} findings */
export const findingsSection = (findings) =>
  section(
    "Findings",
    findings.length
      ? el("ul", "findings", ...findings.map(item))
      : el("p", "muted", "None. No known cause costs 5% of the time or more."),
  );
