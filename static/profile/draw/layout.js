// Where each node of a graph lies, in units of weight.

/** @import {Graph, Weights} from "../../common/types.js" */

export class Layout {
  /** @type {number[][]} the nodes at each depth, from left to right */
  rows = [];

  /** @param {Graph} graph */
  constructor(graph) {
    const { parent, total, base_total, width } = (this.graph = graph).nodes;
    this.width = width ?? total.map((value, node) => value + (base_total?.[node] ?? 0));
    this.left = new Float64Array(parent.length);
    this.depth = new Uint32Array(parent.length);
    const used = new Float64Array(parent.length);
    parent.forEach((above, node) => {
      if (above >= 0) {
        [this.left[node], this.depth[node]] = [this.left[above] + used[above], this.depth[above] + 1];
        used[above] += this.width[node];
      }
      (this.rows[this.depth[node]] ??= []).push(node);
    });
  }

  /** @param {number} node */
  frame(node) {
    return this.graph.frames[this.graph.nodes.frame[node]];
  }

  /**
   * @param {number} node
   * @returns {Weights}
   */
  weights(node) {
    const { total, self, base_total, base_self } = this.graph.nodes;
    return { total: total[node], self: self[node], base_total: base_total?.[node], base_self: base_self?.[node] };
  }

  /** @param {number} node the nodes that lead to it, and itself, without the root */
  path(node) {
    const nodes = [];
    for (let at = node; at > 0; at = this.graph.nodes.parent[at]) nodes.push(at);
    return nodes.reverse();
  }

  /** @param {number} node as the `focus` parameter */
  address(node) {
    return this.path(node)
      .map((step) => this.frame(step).key)
      .join(".");
  }

  /**
   * @param {string} address
   * @returns {number} the node there, or -1
   */
  find(address) {
    let node = 0;
    for (const key of address ? address.split(".") : []) {
      node = this.children(node).find((child) => this.frame(child).key === key) ?? -1;
      if (node < 0) break;
    }
    return node;
  }

  /** @param {number} node */
  children(node) {
    return this.rows[this.depth[node] + 1]?.filter((child) => this.graph.nodes.parent[child] === node) ?? [];
  }

  /**
   * @param {number} depth
   * @param {number} position
   */
  nodeAt(depth, position) {
    return (
      this.rows[depth]?.find((node) => this.left[node] <= position && position < this.left[node] + this.width[node]) ??
      -1
    );
  }
}
