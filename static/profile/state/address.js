// Keeps the browser's address and history in step with the view.

import { queryOf, restoreView } from "./view.js";

/**
 * Follows Back and Forward from now on.
 * @param {"page" | "embedded" | "file"} form
 * @returns {import("./view.js").WriteAddress}
 */
export function addressOf(form) {
  addEventListener("popstate", ({ state }) => {
    restoreView(state ?? location.search);
    if (form !== "file") reloadIfAccessLost();
  });
  return (view, entry) => {
    // A file always opens on the view that was exported, and a frame must not fill the history of the page around it.
    const keepsAddress =
      form === "file" || (entry === "first" && (location.pathname.includes("/s/") || !hasGained(view)));
    const address = keepsAddress ? undefined : `${location.pathname}?${queryOf(view)}`;
    history[window === parent && entry === "new" ? "pushState" : "replaceState"](String(view), "", address);
  };
}

/**
 * Whether the server has added to the view in the address.
 * @param {URLSearchParams} view
 */
const hasGained = (view) => [...view.keys()].some((name) => !new URLSearchParams(location.search).has(name));

/**
 * Back and Forward may return to a view after the user has signed out, the link was revoked or the profile was deleted.
 * A reload then shows the server's sign-in or error page.
 */
async function reloadIfAccessLost() {
  const reply = await fetch(location.pathname, { method: "HEAD" }).catch(() => null);
  if (reply?.redirected || [401, 403, 404, 410].includes(reply?.status ?? 0)) location.reload();
}
