// Shortens long names so that similar ones can still be told apart. If two kernels differ only in a template argument
// far to the right, each is cut before and after that argument, as in `elementwise_ker…MulFunctor<fl…`.

import { el, highlighted } from "../common/dom.js";

/** The narrowest column fits this many characters. */
const ALWAYS_VISIBLE = 20;
/** How many characters stay visible after the first difference, and at most how many before it. */
const KEPT_AROUND_DIFFERENCE = 12;
const LONG_NAME = 40;
/** All that is before the last part of a qualified name, such as `at::native::`. */
const NAMESPACES = /^(?:(?:\w+|\(anonymous namespace\))::)+(?=\w+<)/;

/**
 * @param {string} a
 * @param {string} [b]
 */
function commonPrefixLength(a, b = "") {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

export class LookAlikes {
  /** @type {Map<string, number>} for each name, the index at which it first differs from the most similar name */
  #differences = new Map();
  /** @type {Set<string>} */
  #differsInNamespace = new Set();

  /** @param {{name: string}[]} rows */
  constructor(rows) {
    const names = [...new Set(rows.map(({ name }) => name))].sort();
    for (const alike of Map.groupBy(names, (name) => name.replace(NAMESPACES, "")).values())
      if (alike.length > 1) for (const name of alike) this.#differsInNamespace.add(name);
    for (const [at, name] of names.entries())
      this.#differences.set(
        name,
        Math.max(commonPrefixLength(name, names[at - 1]), commonPrefixLength(name, names[at + 1])),
      );
  }

  /**
   * Splits a name into the children of an element with the class `split`. The styles may cut a child with the class
   * `clip`, and leave the other child whole.
   * @param {string} name
   * @param {string} [search] text to highlight
   * @param {Node | ""} [suffix] follows the name, and is the first thing to be cut
   */
  split(name, search = "", suffix = "") {
    const [namespaces] = NAMESPACES.exec(name) ?? [""];
    const difference = this.#differences.get(name) ?? 0;
    const line = name.replaceAll("\n", " ");
    // Namespaces are the first thing to be cut, unless they are what tells two names apart.
    const start = name.length > LONG_NAME && !this.#differsInNamespace.has(name) ? namespaces.length : 0;
    const part = (/** @type {number} */ from, to = line.length) => highlighted(line.slice(from, to), search);
    const front = start ? [el("span", "clip namespace", el("bdi", {}, ...part(0, start)))] : [];
    if (difference - start <= ALWAYS_VISIBLE) return [...front, el("span", "clip", ...part(start), suffix)];
    const wordStart =
      difference -
      KEPT_AROUND_DIFFERENCE +
      name.slice(difference - KEPT_AROUND_DIFFERENCE, difference).search(/[a-z\d]*$/i);
    return [
      ...front,
      el("span", "clip", ...part(start, wordStart)),
      el("span", {}, ...part(wordStart, difference + KEPT_AROUND_DIFFERENCE)),
      el("span", "clip rest", ...part(difference + KEPT_AROUND_DIFFERENCE), suffix),
    ];
  }
}
