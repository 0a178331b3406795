// Fetches what a part of the page shows. A new request cancels the previous request, so replies stay in order.

import { ApiError, get } from "../../common/api.js";
import { messageOf } from "../../common/dialog.js";
import { find } from "../../common/dom.js";
import { setFailure } from "../controls/notices.js";

/** @import {ReplyTo, ReportPath} from "../../common/types.js" */

/** @type {Set<unknown>} */
const busyLoaders = new Set();

/** Goes up whenever all earlier replies become stale, as they do when a preset's rules are edited. */
let generation = 0;
let unknownPresetListener = () => {};

/** Makes every loader ask again at the next change. */
export const invalidateReplies = () => void (generation += 1);

/** @param {() => void} listener runs when the server does not know a preset that the view names */
export const onUnknownPreset = (listener) => void (unknownPresetListener = listener);

/**
 * Removes the base's figures from a reply if the base has no samples in this view. Otherwise every function would be
 * shown as new.
 * @param {any} reply
 */
function withoutEmptyBase(reply) {
  if (!(reply.callees ?? reply).base_is_empty) return reply;
  const isBaseFigure = (/** @type {string} */ key) => key.startsWith("base_") && key !== "base_is_empty";
  return JSON.parse(JSON.stringify(reply, (key, value) => (isBaseFigure(key) ? undefined : value)));
}

/**
 * Adds to the name `(all frames hidden)` what those stacks are.
 * @param {any} reply
 */
function withContents(reply) {
  const frames = [reply, reply.frames, reply.rows, reply.levels?.[0]?.rows].flat();
  for (const frame of frames) if (frame?.holds) frame.name += `: ${frame.holds}`;
  return reply;
}

/**
 * A path that is no report's, for a loader.
 * @type {<Path extends string>(path: Path) => ReportPath<ReplyTo<Path>>}
 */
export const typed = (path) => /** @type {any} */ (path);

/** @template T */
export class Loader {
  #path = "";
  #generation = generation;
  #request = new AbortController();
  /** Resolves once the latest request has been answered. */
  settled = Promise.resolve();

  /**
   * @param {(reply: T) => void} show
   * @param {() => void} [missing] runs instead of an error notice if the requested frame is not in the view
   */
  constructor(show, missing) {
    this.show = show;
    this.missing = missing;
  }

  /**
   * Fetches a path and shows the reply, unless the previous request was for the same path and is not stale.
   * @param {ReportPath<T>} path
   */
  load(path) {
    if (path !== this.#path || this.#generation !== generation) this.settled = this.#fetch(path);
    return this.settled;
  }

  /** @param {string} path */
  async #fetch(path) {
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    this.#path = path;
    this.#generation = generation;
    this.#setBusy(true);
    try {
      const reply = await get(path, signal);
      if (signal.aborted) return;
      setFailure(this, null);
      this.show(withoutEmptyBase(withContents(reply)));
    } catch (error) {
      if (signal.aborted) return;
      this.#path = "";
      const code = error instanceof ApiError && error.code;
      const isMissing = this.missing && code === "unknown_frame";
      setFailure(this, isMissing ? null : messageOf(error));
      if (isMissing) this.missing?.();
      if (code === "unknown_preset") unknownPresetListener();
    }
    this.#setBusy(false);
  }

  /** Cancels the pending request and forgets its path, so that the next `load` always fetches. */
  reset() {
    this.#request.abort();
    this.#path = "";
    this.#setBusy(false);
    setFailure(this, null);
  }

  /** @param {boolean} isBusy */
  #setBusy(isBusy) {
    if (isBusy) busyLoaders.add(this);
    else busyLoaders.delete(this);
    find("#busy").classList.toggle("on", busyLoaders.size > 0);
    find("#panel").ariaBusy = String(busyLoaders.size > 0);
  }
}
