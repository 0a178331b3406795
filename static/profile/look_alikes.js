// A name too long for its line keeps in sight the part that tells it from the others in its list.

import { el, marked } from "../common/dom.js";

/** So many characters fit the narrowest column. */
const ALWAYS_SEEN = 20;
const KEPT = 12;

/**
 * @param {string} a
 * @param {string} [b]
 */
function sharedLength(a, b = "") {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

export class LookAlikes {
  /** @type {Map<string, number>} where each name first differs from the one most like it */
  #differences = new Map();

  /** @param {{name: string}[]} rows */
  constructor(rows) {
    const names = [...new Set(rows.map(({ name }) => name))].sort();
    for (const [at, name] of names.entries())
      this.#differences.set(name, Math.max(sharedLength(name, names[at - 1]), sharedLength(name, names[at + 1])));
  }

  /**
   * The children for an element of the class `split`.
   * @param {string} name
   * @param {string} [search] is marked
   * @param {Node | ""} [after] is cut first
   */
  split(name, search = "", after = "") {
    const difference = this.#differences.get(name) ?? 0;
    const line = name.replaceAll("\n", " ");
    const part = (/** @type {number} */ from, to = line.length) => marked(line.slice(from, to), search);
    if (difference <= ALWAYS_SEEN) return [el("span", "clip", ...part(0), after)];
    const word = difference - KEPT + name.slice(difference - KEPT, difference).search(/[a-z\d]*$/i);
    return [
      el("span", "clip", ...part(0, word)),
      el("span", {}, ...part(word, difference + KEPT)),
      el("span", "clip rest", ...part(difference + KEPT), after),
    ];
  }
}
