// The dialog for choosing a base, and the controls that change it.

import { get, root } from "../../common/api.js";
import { toQueryString } from "../../common/query.js";
import { attempt, openDialog, toast } from "../../common/dialog.js";
import { button, el, fill, find } from "../../common/dom.js";
import { chooseFiles } from "../../common/files.js";
import { sendFile } from "../../common/send_file.js";
import { parameterSelect, startComparisonBar } from "../controls/comparison.js";
import { Loader, typed } from "../state/loader.js";
import { changeView, onChangeAtRest, apiPath, view } from "../state/view.js";
import { boot } from "../state/boot.js";

/** @import {Profile} from "../../common/types.js" */

const dialog = find("#compare-dialog", HTMLDialogElement);
const search = find("input", HTMLInputElement, dialog);
const name = el("strong");

/**
 * Starts a comparison. A small request comes first, so that a base without a common metric is refused in the dialog
 * where the user chose it.
 * @param {string} base a profile's id
 */
export async function compareWith(base) {
  const request = { base, limit: 1, detail: "basic" };
  const { metric } = await get(apiPath("top", ["metric"], request));
  const isByOperator =
    metric.name === "gpu_time" && (await get(apiPath("operators", [], request))).compares_better_than_kernels;
  dialog.close();
  changeView({ base, sort: null, ...(isByOperator && { tab: "operators", frame: null }) });
}

/** @param {File[]} files */
export function uploadBase([file]) {
  attempt(async () => {
    const sent = sendFile("profiles", file, ({ text }) => toast(`${file.name}: ${text}`, 600));
    const base = await sent.finally(() => toast(""));
    await compareWith(base.id);
  });
}

/** @param {Profile} profile */
function candidateItem({ id, name, format, created_at: createdAt }) {
  const added = new Date(createdAt).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const onclick = () => attempt(() => compareWith(id));
  const facts = el("span", "muted", `${format} · ${added}`);
  return el("li", {}, el("button", { className: "quiet", onclick }, el("span", "clip", name), facts));
}

const candidatesLoader = new Loader((/** @type {{profiles: Profile[]}} */ { profiles }) => {
  const items = profiles.filter(({ id }) => id !== boot.profile.id).map(candidateItem);
  fill(
    find(".bases"),
    ...items,
    !items.length &&
      el("li", "muted", search.value ? "No other profile matches." : "The server has no other profile yet."),
  );
});

const listBases = () =>
  candidatesLoader.load(typed(`/profiles?${new URLSearchParams({ q: search.value, detail: "basic" })}`));

export const isChoosingBase = () => dialog.open;

function chooseBase() {
  if (boot.bearer) return;
  openDialog("compare-dialog");
  candidatesLoader.reset();
  listBases();
}

export function startCompare() {
  const stop = button(
    "×",
    () => changeView({ base: null, normalize: null, sort: null }),
    "quiet icon small",
    "Stop comparing",
  );
  const swap = button("Swap", () => {
    const swapped = new URLSearchParams(view);
    swapped.set("base", boot.profile.id);
    const keys = view.getAll("base_label").map((label) => label.split("=")[0]);
    for (const [from, to] of [
      ["label", "base_label"],
      ["base_label", "label"],
    ])
      for (const label of view.getAll(from).filter((label) => keys.includes(label.split("=")[0]))) {
        swapped.delete(from, label);
        swapped.append(to, label);
      }
    location.assign(`${root}/p/${view.get("base")}?${toQueryString(swapped)}`);
  });
  const baseLabels = el("span");
  const baseLoader = new Loader((/** @type {Profile} */ profile) => (name.textContent = profile.name));
  startComparisonBar({
    base: el("span", {}, "Compared with ", baseLabels, name),
    scale: parameterSelect("Scale", "normalize", { "": "Absolute", true: "Base scaled to same total" }),
    buttons: el("span", "row nowrap", !boot.bearer && swap, stop),
  });
  search.oninput = listBases;
  dialog.addEventListener("close", () => candidatesLoader.reset());
  document.querySelector("#compare")?.addEventListener("click", chooseBase);
  document.querySelector("#choose-base")?.addEventListener("click", () => chooseFiles(uploadBase, false));
  onChangeAtRest(() => {
    const labels = view.getAll("base_label").map((label) => label.replace("=", " "));
    baseLabels.textContent = labels.length ? `${labels.join(", ")} of ` : "";
    if (view.has("base")) baseLoader.load(typed(`/profiles/${view.get("base")}?detail=basic`));
    else baseLoader.reset();
  });
}
