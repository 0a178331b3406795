// Opens points of a history as a profile. Anything but a single upload is summed into a temporary profile first.

import { root, send } from "../common/api.js";
import { toQueryString } from "../common/query.js";
import { formatRange, shortLabel, zoneAt } from "./points.js";
import { profileParams, view } from "./view.js";

/** @import {Point} from "../common/types.js" */

const MAX_SUBJECT_LENGTH = 200;

/**
 * @param {string} id
 * @param {Record<string, string>} parameters are added to the page's metric, presets, filters and name level
 */
export function profileAddress(id, parameters) {
  const params = profileParams();
  for (const [name, value] of Object.entries(parameters)) if (value) params.set(name, value);
  // Only a history has this metric. A trace opens on its steps anyway.
  params.delete("metric", "step_time");
  return `${root}/p/${id}${params.size ? `?${toQueryString(params)}` : ""}`;
}

/**
 * @param {object} range
 * @returns {Promise<string>} the profile's id
 */
const openRange = async (range) => (await send("POST", "/history/ranges?detail=basic", range)).id;

/**
 * @param {string} since
 * @param {string} until
 */
export function profileOfTimes(since, until) {
  const tags = view.getAll("tag");
  const subject = tags.map((tag) => tag.replace(/^service_name=/, "")).join(" ");
  const name = `${subject.slice(0, MAX_SUBJECT_LENGTH)}, ${formatRange(since, until)} ${zoneAt(since)}`;
  return openRange({ tag: tags, since, until, name });
}

/**
 * The time that some points cover. An upload covers its second.
 * @param {Point[]} points
 */
export function timeRangeOf(points) {
  const ends = points.map(({ time, until }) => (until ? Date.parse(until) : Date.parse(time) + 1000));
  return { since: points[0].time, until: new Date(Math.max(...ends)).toISOString().replace(".000", "") };
}

/**
 * @param {Point[]} points
 * @returns {Promise<string>} the id of a profile that holds them
 */
export async function profileOf(points) {
  const uploads = points.flatMap(({ profile }) => profile ?? []);
  if (uploads.length < points.length) {
    const { since, until } = timeRangeOf(points);
    return profileOfTimes(since, until);
  }
  if (uploads.length === 1) return uploads[0];
  // Uploads may share a second, so they are named by id.
  const name = `${shortLabel(points[0])} to ${shortLabel(points[points.length - 1])} (${points.length} profiles)`;
  return openRange({ profiles: uploads, name });
}
