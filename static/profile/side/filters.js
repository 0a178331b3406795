// The user's own filters, as chips that can be edited.

import { get } from "../../common/api.js";
import { onSubmit, openDialog } from "../../common/dialog.js";
import { button, el, field, fill, find } from "../../common/dom.js";
import {
  changeView,
  nameLevel,
  isLineKey,
  isShapesKey,
  onChangeAtRest,
  apiPath,
  toggledValues,
  view,
} from "../state/view.js";
import { dialogFieldOf, filterInWords, parseFilter } from "./filter_words.js";

/** @type {Map<string, string>} maps `LEVEL:KEY` to a frame's name, for showing the filters that hold only a key */
const frameNames = new Map();

/**
 * The name of the frame with a key. The first call gives "…", fetches the name, and redraws the chips when it arrives.
 * @param {string} level
 * @param {string} key
 */
function frameNameOf(level, key) {
  const id = `${level}:${key}`;
  if (!frameNames.has(id)) {
    frameNames.set(id, "…");
    const name = get(
      apiPath(`frames/${key}`, ["base"], {
        names: level,
        lines: isLineKey(key) ? "true" : null,
        shapes: isShapesKey(key) ? "true" : null,
      }),
    ).then(
      (frame) => frame.name,
      () => "a frame of another profile",
    );
    name.then((text) => frameNames.set(id, text)).then(draw);
  }
  return frameNames.get(id) ?? "";
}

/**
 * @param {"filter" | "own"} name the parameter
 * @param {string} value
 */
function chip(name, value) {
  const properties = { className: "quiet small grow", name: value, title: "Edit", onclick: () => editFilter(value) };
  const text =
    name === "own"
      ? el("span", "grow", el("strong", {}, value), " counts as my code")
      : el("button", properties, ...filterInWords(value, frameNameOf));
  const remove = () => changeView({ [name]: toggledValues(name, value, false) });
  return el("li", {}, text, button("×", remove, "quiet icon small", "Remove the filter"));
}

function draw() {
  const filters = view.getAll("filter");
  fill(
    find("#filters"),
    ...filters.map((text) => chip("filter", text)),
    ...view.getAll("own").map((name) => chip("own", name)),
  );
  find("#no-filters").hidden = filters.length > 0;
  document.querySelector("#save-preset")?.toggleAttribute("hidden", !filters.length);
}

/**
 * The first candidate that matches a frame of the profile. If none matches, the first candidate. Throws if the server
 * refuses a candidate as not valid.
 * @param {string[]} candidates
 */
async function firstMatching(candidates) {
  for (const filter of candidates) {
    const { warnings } = await get(apiPath("top", ["base"], { filter, limit: 1 }));
    if (!warnings.some((/** @type {string} */ warning) => warning.endsWith(`${filter}.`))) return filter;
  }
  return candidates[0];
}

/** @param {string} [old] the filter to replace */
export function editFilter(old) {
  const form = find("#filter-dialog form", HTMLFormElement);
  const [action, subject, match, value] = ["action", "field", "match", "value"].map((name) => field(form, name));
  const shownName = `name${nameLevel()}`;
  const was = parseFilter(old ?? `frame:${shownName}:not_contains:`);
  // The dialog shows a filter on keys as a filter on the frame's name. If the user changes only the action, the filter
  // keeps its keys.
  const offered = was.level
    ? { subject: "shown", match: "equal", value: frameNameOf(was.level, was.value.split(",")[0]) }
    : { subject: dialogFieldOf(was.subject), match: was.match, value: was.value };
  action.value = was.action;
  subject.value = offered.subject;
  match.value = offered.match;
  value.value = offered.value;
  openDialog("filter-dialog");
  onSubmit(form, async () => {
    /** @type {(field: string, comparison: string, text: string) => string} */
    const buildFilter = (field, comparison, text) => `${action.value.replace(":", `:${field}:`)}${comparison}:${text}`;
    if (!value.value.trim()) throw new Error("type the text to look for");
    const text = match.value === "matches" ? value.value : value.value.trim();
    let candidates = [buildFilter(subject.value, match.value, text)];
    if (subject.value === offered.subject && match.value === offered.match && value.value === offered.value) {
      candidates = [buildFilter(was.subject, was.match, was.value)];
    } else if (subject.value === "shown") {
      // The user may have copied the text from the details, which also show the whole name and the symbol. The text may
      // also be a line's name, such as `parse:3 (app.py)`, so "contains" also tries "equal".
      candidates = [shownName, "function", "symbol"].map((field) => buildFilter(field, match.value, text));
      if (match.value === "contains") candidates.push(buildFilter(shownName, "equal", text));
    }
    const filter = await firstMatching(candidates);
    changeView({
      filter: old
        ? view.getAll("filter").map((other) => (other === old ? filter : other))
        : toggledValues("filter", filter, true),
    });
  });
}

export function startFilters() {
  find("#add-filter").onclick = () => editFilter();
  onChangeAtRest(draw);
}
