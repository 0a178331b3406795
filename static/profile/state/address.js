// Keeps the browser's address and history in step with the view.

import { toQueryString } from "../../common/query.js";
import { restoreView } from "./view.js";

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
    // A short link without a query opens its stored view. So an empty view is written as `names=2`, the default level.
    const query = toQueryString(view) || (location.pathname.includes("/s/") ? "names=2" : "");
    // A file always opens on the view that was exported, and a frame must not fill the history of the page around it.
    const address = form === "file" || entry === "first" ? undefined : location.pathname + (query && `?${query}`);
    history[window === parent && entry === "new" ? "pushState" : "replaceState"](String(view), "", address);
  };
}

/**
 * Back and Forward may return to a view after the user has signed out, the link was revoked or the profile was deleted.
 * A reload then shows the server's sign-in or error page.
 */
async function reloadIfAccessLost() {
  const reply = await fetch(location.pathname, { method: "HEAD" }).catch(() => null);
  if (reply?.redirected || [401, 403, 404, 410].includes(reply?.status ?? 0)) location.reload();
}
