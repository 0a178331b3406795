// What the server has written into the page. Importing this module opens the view.

import { authHeaders } from "../../common/api.js";
import { find } from "../../common/dom.js";
import { addressOf } from "./address.js";
import { openView } from "./view.js";

/** @import {Preset, Profile} from "../../common/types.js" */

/**
 * What the server writes into the page.
 * @typedef {object} Boot
 * @property {Profile} profile
 * @property {Preset[]} presets
 * @property {string} view the query string, without parameters that are unknown or not valid
 * @property {Record<string, string>} stages the stage of a view that reads each parameter
 * @property {string[]} notices
 * @property {string | null} link the code of the short link that the page was opened by
 * @property {string | null} bearer the short link's code, for a reader who has no other access
 * @property {string} site the server's public address
 * @property {boolean} is_closed whether the server requires signing in
 * @property {boolean} may_change whether this user may edit and delete profiles, links and presets
 * @property {boolean} has_kernels
 * @property {boolean} [is_large_job] whether it has more than a few devices
 * @property {boolean} has_devices whether any device work has times, so that there is an overview
 * @property {boolean} has_shapes
 * @property {{name: string, build_id: string}[]} builds the binaries; an id is empty if the recording lacks it
 * @property {boolean} has_files
 * @property {boolean} has_lines
 * @property {boolean} may_read_source
 * @property {string[]} name_example one of the profile's names at each level
 * @property {"page" | "embedded" | "file"} form a file has no server, and leaves out the fields that are about one
 * @property {number} duration in nanoseconds; 0 if the samples have no times
 */

/** @type {Boot} */
export const boot = JSON.parse(find("#app").dataset.boot ?? "");
if (boot.bearer) authHeaders.authorization = `Bearer ${boot.bearer}`;
openView({ query: boot.view, profileId: boot.profile.id, stages: boot.stages, writeAddress: addressOf(boot.form) });
