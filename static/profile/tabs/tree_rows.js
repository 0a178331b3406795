// The rows of the call tree that are open, as one list. Children are fetched when their parent is first opened.

import { get } from "../../common/api.js";

/** @import {CallTree, TreeLevel, TreeRow} from "../../common/types.js" */

/**
 * A node whose `row` is null is the root, or stands for the children of its parent that are not fetched yet.
 * @typedef {object} TreeNode
 * @property {TreeRow | null} row
 * @property {TreeNode | null} parent
 * @property {number} depth 0 for the root's children
 * @property {boolean} isOpen
 * @property {TreeNode[]} children
 * @property {number} childCount with those that are not fetched yet
 */

/** How many children the first request gives each node, and how many more a later one does. */
export const FIRST_ROWS = 20;
const MORE_ROWS = 500;

/**
 * @param {TreeRow | null} row
 * @param {TreeNode | null} parent
 * @returns {TreeNode}
 */
const newNode = (row, parent) => ({
  row,
  parent,
  depth: (parent?.depth ?? -2) + 1,
  isOpen: false,
  children: [],
  childCount: 0,
});

/** @param {TreeNode} node */
export const keyOf = ({ row }) => row?.part ?? row?.key ?? "";

/** @param {TreeNode} node the keys from the root to it */
export function pathTo(node) {
  const keys = [];
  for (let at = node; at.parent; at = at.parent) keys.push(keyOf(at));
  return keys.reverse();
}

/**
 * Adds a reply's levels below a node, and opens the heaviest path through them.
 * @param {TreeNode} node
 * @param {TreeLevel[]} levels
 */
function attach(node, levels) {
  for (const { count, rows } of levels) {
    const parent = node;
    const fetched = [...parent.children.filter(({ row }) => row), ...rows.map((row) => newNode(row, parent))];
    parent.children = fetched.length < count ? [...fetched, newNode(null, parent)] : fetched;
    Object.assign(parent, { isOpen: true, childCount: count });
    node = parent.children[0];
  }
}

export class TreeRows {
  root = newNode(null, null);
  /** @type {TreeNode[]} from the top of the table down */
  list = [];

  /**
   * @param {CallTree} reply
   * @param {(extra: Record<string, string | number>) => import("../../common/types.js").ReportPath<CallTree>} requestPath
   */
  constructor(reply, requestPath) {
    this.focus = reply.focus;
    this.requestPath = requestPath;
    attach(this.root, reply.levels);
    this.#relist();
  }

  #relist() {
    this.list = [];
    const pending = this.root.children.toReversed();
    for (let node = pending.pop(); node; node = pending.pop()) {
      this.list.push(node);
      if (node.isOpen) for (const child of node.children.toReversed()) pending.push(child);
    }
  }

  /**
   * @param {TreeNode} node
   * @param {Record<string, number>} extent
   */
  async #fetchBelow(node, extent) {
    const focus = [this.focus, ...pathTo(node)].filter(Boolean).join(".");
    attach(node, (await get(this.requestPath({ focus, ...extent }))).levels);
  }

  /** @param {TreeNode} node a row's children, or for the row that stands for the rest, more of its siblings */
  async open(node) {
    if (!node.row && node.parent)
      await this.#fetchBelow(node.parent, { offset: node.parent.children.length - 1, limit: MORE_ROWS });
    else if (node.row?.has_children && !node.children.length) await this.#fetchBelow(node, { limit: FIRST_ROWS });
    node.isOpen = node.children.length > 0;
    this.#relist();
  }

  /**
   * @param {TreeNode} node
   * @param {number} depth
   */
  async openHeaviestPath(node, depth) {
    if (!node.row?.has_children) return;
    node.children = [];
    await this.#fetchBelow(node, { limit: FIRST_ROWS, depth });
    this.#relist();
  }

  /** @param {TreeNode} node */
  close(node) {
    node.isOpen = false;
    this.#relist();
  }

  /**
   * Opens the nodes along a path, as far as the tree has them among its heavier rows.
   * @param {string[]} keys
   */
  async reveal(keys) {
    let node = this.root;
    for (const key of keys) {
      if (!node.isOpen) await this.open(node);
      const { children } = node;
      const hasKey = (/** @type {TreeNode} */ child) => keyOf(child) === key || child.row?.key === key;
      const rest = children.at(-1);
      if (!children.some(hasKey) && rest && !rest.row) await this.open(rest);
      const next = node.children.find(hasKey);
      if (!next) break;
      node = next;
    }
    return node;
  }
}
