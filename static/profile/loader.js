// Fetches what a part of the page shows. A slow reply never overwrites a newer one.

import { get } from "../common/api.js";
import { messageOf } from "../common/dialog.js";
import { find } from "../common/dom.js";
import { setFailure } from "./notices.js";

/** @type {Set<unknown>} */
const busy = new Set();

/** @template T */
export class Loader {
  #path = "";
  #request = new AbortController();
  /** Ends once the latest request has been answered. */
  settled = Promise.resolve();

  /**
   * @param {(reply: T) => void} show
   * @param {() => void} [missing] runs in place of an error for a frame that the view does not have
   */
  constructor(show, missing) {
    this.show = show;
    this.missing = missing;
  }

  /** @param {string} path is fetched unless it is the one that is shown or on its way */
  load(path) {
    if (path !== this.#path) this.settled = this.#fetch(path);
    return this.settled;
  }

  /** @param {string} path */
  async #fetch(path) {
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    this.#path = path;
    this.#setBusy(true);
    try {
      const reply = await get(path, signal);
      if (signal.aborted) return;
      setFailure(this, null);
      this.show(reply);
    } catch (error) {
      if (signal.aborted) return;
      this.#path = "";
      if (this.missing && /** @type {{status?: number}} */ (error).status === 404) this.missing();
      else setFailure(this, messageOf(error));
    }
    this.#setBusy(false);
  }

  /** Drops the request on its way, and makes the next one go out whatever its path. */
  reset() {
    this.#request.abort();
    this.#path = "";
    this.#setBusy(false);
    setFailure(this, null);
  }

  /** @param {boolean} isBusy */
  #setBusy(isBusy) {
    if (isBusy) busy.add(this);
    else busy.delete(this);
    find("#busy").classList.toggle("on", busy.size > 0);
    find("#panel").ariaBusy = String(busy.size > 0);
  }
}
