// The part of the details about the timeline's selected block: its launch, or what it launched.

import { button, el, fill } from "../../common/dom.js";
import { connectionsBox } from "./index.js";
import { formatAmount } from "../../common/format.js";

/** @import {Connection, Connections} from "../../common/types.js" */

const FIRST_LISTED = 8;

/**
 * @param {Connections} reply
 * @param {boolean} isDevice whether the selected block is on a device's track, and not on a host thread
 * @param {(connection: Connection) => void} showBoth
 * @param {number} [limit] how many to list
 */
export function listConnections(reply, isDevice, showBoth, limit = FIRST_LISTED) {
  const { count, frames, launches } = reply;
  if (!count) return fill(connectionsBox, isDevice && el("p", "muted", "Its launch is not in the file."));
  const items = launches.slice(0, limit).map((connection, index) => {
    const { launched, start, end, frame, caller } = connection;
    const text = isDevice
      ? `${frames[caller].name}, ${formatAmount(start - launched, "nanoseconds")} before it ran`
      : `${frames[frame].name}, ${formatAmount(end - start, "nanoseconds")}`;
    const both = button("Show both", () => showBoth(connection), "quiet small");
    return el("dd", {}, el("code", "clip", text), Object.assign(both, { name: `both ${index}` }));
  });
  const more = button(`List ${launches.length === count ? "all" : "the first"} ${launches.length}`, () =>
    listConnections(reply, isDevice, showBoth, Infinity),
  );
  const rest = count > items.length && `The first ${items.length} of ${count}.`;
  fill(
    connectionsBox,
    el(
      "dl",
      "terms",
      el("dt", {}, isDevice ? "Launched by" : `Launched ${count}`),
      ...items,
      rest && el("dd", "muted", rest, launches.length > items.length && more),
    ),
  );
}

export const clearConnections = () => fill(connectionsBox);
