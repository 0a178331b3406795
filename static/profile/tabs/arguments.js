// The recorder's arguments of the timeline's selected block.

import { el, fill, term } from "../../common/dom.js";
import { argumentsBox } from "../details/index.js";
import { formatAmount } from "../../common/format.js";
import { Loader } from "../state/loader.js";
import { FRAME_STAGES, WHOLE_TIME, apiPath } from "../state/view.js";

/**
 * @import {BlockEvents, Frame} from "../../common/types.js"
 * @import {Block} from "../draw/chart.js"
 */

const MAX_VALUE_LENGTH = 2000;

/** A marker has no frame, and so no details panel. This box takes the panel's place. */
export const markerDetails = el("div", {
  className: "marker-details",
  tabIndex: 0,
  role: "group",
  ariaLabel: "The selected marker",
  hidden: true,
});

/** @type {{block: Block, frame: Frame} | null} */
let selected = null;

/** @param {unknown} value */
function formatArgument(value) {
  // An integer above 2^53 may have been rounded when the reply was parsed.
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return `about ${value}`;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}… (${text.length} characters)` : text;
}

const loader = new Loader((/** @type {BlockEvents} */ { events }) => {
  if (!selected) return;
  const { block, frame } = selected;
  const values = events.find(({ name }) => name === frame.name)?.arguments ?? {};
  const terms = [
    ...(frame.key ? [] : term("Marker", el("code", {}, frame.name))),
    ...(block.end > block.start || frame.key
      ? term("Duration", formatAmount(block.end - block.start, "nanoseconds"))
      : []),
    ...Object.entries(values).flatMap(([name, value]) => term(name, el("code", {}, formatArgument(value)))),
  ];
  fill(frame.key ? argumentsBox : markerDetails, el("dl", "terms", ...terms));
  markerDetails.hidden = Boolean(frame.key);
});

/**
 * @param {Block} block
 * @param {Frame} frame
 */
export function showArguments(block, frame) {
  selected = { block, frame };
  loader.load(
    apiPath("arguments", FRAME_STAGES, { ...WHOLE_TIME, track: block.track.id, start: block.start, end: block.end }),
  );
}

export function clearArguments() {
  selected = null;
  loader.reset();
  fill(argumentsBox);
  markerDetails.hidden = true;
}
