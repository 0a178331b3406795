// The dialog that removes the pushes of the service that the page shows.

import { send } from "../common/api.js";
import { toQueryString } from "../common/query.js";
import { onSubmit, openDialog, toast } from "../common/dialog.js";
import { field, find } from "../common/dom.js";
import { historyParams, onChange, view } from "./view.js";

const BOUNDS = ["since", "until"];

/** @param {() => void} onRemoved */
function askAndRemove(onRemoved) {
  const form = find("form", HTMLFormElement, openDialog("removal-dialog"));
  const tags = view.getAll("tag");
  find("#removal-tags").textContent = tags.join(" and ");
  for (const name of BOUNDS) field(form, name).value = historyParams().get(name) ?? "";
  onSubmit(form, async () => {
    const bounds = BOUNDS.map((name) => [name, field(form, name).value.trim()]).filter(([, time]) => time);
    const query = new URLSearchParams([...tags.map((tag) => ["tag", tag]), ...bounds]);
    await send("DELETE", `/history?${toQueryString(query)}`);
    toast("The pushes are removed.");
    onRemoved();
  });
}

/** @param {() => void} onRemoved */
export function startRemoval(onRemoved) {
  const opener = document.getElementById("remove-pushes");
  if (!opener) return;
  opener.onclick = () => askAndRemove(onRemoved);
  onChange(() => (opener.hidden = !view.getAll("tag").some((tag) => /^service_name=./.test(tag))));
}
