// The tables of collectives and of the longest gaps.

import { el } from "../../common/dom.js";
import { formatAmount, formatRate, formatTime } from "../../common/format.js";
import { boot } from "../state/boot.js";
import { freshStart, PARTS, deviceNames, section, table, time, viewLink } from "./parts.js";

/** @import {Collective, Gap, Overview} from "../../common/types.js" */

const MAX_COLLECTIVES = 50;

/**
 * A cell for each rank, which is darker the longer the rank waited.
 * @param {Collective} collective
 * @param {string[]} names
 * @param {number} longest
 */
function waitCells({ waits }, names, longest) {
  const describe = (/** @type {number | null} */ wait, /** @type {number} */ index) =>
    `${names[index]}: ${wait === null ? "takes no part" : time(wait)}`;
  const cells = waits.map((wait, index) => {
    const cell = el("span", { title: describe(wait, index), className: wait === null ? "absent" : "" });
    cell.style.setProperty("--strength", `${((wait ?? 0) / longest) * 100}%`);
    return cell;
  });
  return el("span", { className: "wait-cells", role: "img", ariaLabel: waits.map(describe).join(", ") }, ...cells);
}

/** @param {Overview} overview */
export function collectivesSection({ collectives: all, devices }) {
  if (!all.length) return null;
  const [collectives, names] = [all.slice(0, MAX_COLLECTIVES), deviceNames(devices)];
  const longestIn = (/** @type {Collective} */ { waits }) => Math.max(0, ...waits.map(Number));
  const longest = Math.max(...collectives.map(longestIn));
  const rows = collectives.map((collective) => {
    const { name, bytes, group, members, group_size: groupSize, count, bytes_per_second: rate, waits } = collective;
    return [
      el("span", { className: "clip", title: name }, name),
      bytes === null ? "–" : formatAmount(bytes, "bytes"),
      [group, groupSize && (members && groupSize <= 4 ? `ranks ${members}` : `${groupSize} ranks`)]
        .filter(Boolean)
        .join(" · ") || "–",
      formatAmount(count, "count"),
      time(collective.time),
      rate === null ? "–" : formatRate(rate, "B/s"),
      waitCells(collective, names, longest),
      longestIn(collective) ? `${time(longestIn(collective))} (${names[waits.indexOf(longestIn(collective))]})` : "–",
    ];
  });
  const has = (/** @type {"bytes" | "group"} */ key) => collectives.some((collective) => collective[key] !== null);
  const titles = [
    "Name",
    has("bytes") && "#Size",
    has("group") && "Group",
    "#Count",
    "#Time",
    has("bytes") && "#Bandwidth",
    longest > 0 && "Wait of each rank",
    longest > 0 && "#Longest wait",
  ];
  const notes = [
    longest > 0 || boot.profile.format === "merge"
      ? "Time is the duration on the last rank to arrive. On the other ranks, any extra duration is waiting."
      : "Time includes any wait for ranks that are not in this profile. Open the ranks’ traces as one to tell the two apart.",
    all.length > MAX_COLLECTIVES && `These are the longest ${MAX_COLLECTIVES} of ${all.length}.`,
  ];
  return section("Collectives", el("p", "muted", notes.filter(Boolean).join(" ")), table(titles, rows));
}

/** @param {Gap} gap */
function mainCause(gap) {
  const key = /** @type {const} */ (["idle_host", "idle_queued", "idle_unknown"]).reduce((a, b) =>
    gap[b] > gap[a] ? b : a,
  );
  const name = PARTS.find((part) => part.key === key)?.name.replace("Idle: ", "");
  const text = key === "idle_host" && gap.host_call ? `host is late: ${gap.host_call}` : name;
  return el("span", { className: "clip", title: text }, el("span", `swatch ${key}`), text);
}

/** @param {Overview} overview */
export function gapsSection({ gaps, devices }) {
  if (!gaps.length) return null;
  const names = deviceNames(devices);
  const rows = gaps.map((gap) => {
    const { start, duration, next_work: next } = gap;
    const { rank } = devices[gap.device];
    const margin = Math.ceil(duration / 4);
    const changes = {
      ...freshStart(),
      tab: "timeline",
      from: String(Math.max(0, start - margin)),
      to: String(Math.min(boot.duration, start + duration + margin)),
      ...(rank !== null && devices.length > 1 && { label: `rank=${rank}` }),
    };
    return [
      viewLink(`at ${formatTime(start, Math.max(1, duration / 10))}`, changes),
      time(duration),
      names[gap.device],
      mainCause(gap),
      el("span", { className: "clip", title: next ?? "" }, next),
    ];
  });
  return section(
    "Longest gaps",
    table(["In the timeline", "#Length", devices.length > 1 && "Device", "Mostly", "Ended by"], rows),
  );
}
