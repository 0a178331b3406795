// The ranks with which a large job's timeline starts: its slowest outlier, and the median rank.

import { get } from "../../common/api.js";
import { button, el, fill } from "../../common/dom.js";
import { boot } from "../state/boot.js";
import { apiPath, view } from "../state/view.js";

export class FirstRanks {
  /** Says which ranks are shown. */
  element = el("span", "row nowrap");
  /** @type {string[] | null} null until they are known, and empty if all ranks are shown */
  #labels = boot.is_large_job ? null : [];
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    if (!this.#labels) this.#find();
  }

  async #find() {
    const overview = await get(apiPath("utilization", ["steps"], { detail: "basic" })).catch(() => null);
    const straggler = overview?.straggler && overview.median_rank?.replace(/=.*/s, `=${overview.straggler}`);
    const slowest = overview?.outliers.find(({ label }) => label)?.label ?? straggler;
    this.#labels = overview?.median_rank ? [...new Set([slowest || overview.median_rank, overview.median_rank])] : [];
    this.#onChange();
  }

  get isKnown() {
    return this.#labels !== null;
  }

  /** The labels that are added to the view's. There are none once the view chooses ranks itself. */
  get labels() {
    const choosesRanks = view.getAll("label").some((label) => /^(rank|source|host|process|thread)=/.test(label));
    return choosesRanks ? [] : (this.#labels ?? []);
  }

  showAll() {
    this.#labels = [];
    this.#onChange();
  }

  draw() {
    const [median, slowest] = this.labels.map((label) => label.replace("=", " ")).reverse();
    const text = slowest
      ? `Showing ${slowest}, the slowest, and ${median}, the median.`
      : `Showing ${median}, the median.`;
    fill(this.element, median && text, median && button("Show all", () => this.showAll(), "quiet small"));
  }
}
