// Keeps the list of profiles current, and compares or merges the ticked ones.

import { ApiError, SIGNED_OUT, UNREACHABLE, get, root, send } from "../common/api.js";
import { attempt, messageOf } from "../common/dialog.js";
import { debounced, field, find } from "../common/dom.js";
import { editProfile } from "../common/editor.js";

const list = find("#list");
const search = find("#search", HTMLFormElement);
/** @type {Map<string, number>} each ticked profile's id, and its sequence number, which grows with each upload */
const ticked = new Map();
/** Counts the requests for the list, so that a slow reply cannot replace a newer reply. */
let latestRequest = 0;

const oldestFirst = () => [...ticked].sort(([, seqA], [, seqB]) => seqA - seqB).map(([id]) => id);

function showTicks() {
  for (const box of list.querySelectorAll("input")) box.checked = ticked.has(box.closest("tr")?.dataset.id ?? "");
  find("#chosen").textContent = ticked.size ? `${ticked.size} ticked` : "";
  find("#compare", HTMLButtonElement).disabled = ticked.size !== 2;
  document.querySelector("#merge")?.toggleAttribute("disabled", ticked.size < 2);
}

/** @returns {Promise<Element | string>} the list's element, or an error message */
async function fetchList() {
  try {
    const reply = await fetch(location.href);
    if (reply.redirected) return SIGNED_OUT;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    return (
      page.querySelector("#list") ?? page.querySelector("main p")?.textContent ?? `the server answered ${reply.status}`
    );
  } catch {
    return UNREACHABLE;
  }
}

/** Fetches this page again and takes its list, so that the server's template is the only code that renders the list. */
async function refresh() {
  const request = ++latestRequest;
  const fresh = await fetchList();
  if (request !== latestRequest) return;
  const problem = typeof fresh === "string" ? `${messageOf(fresh)} The list below may be out of date.` : "";
  find("#list-problem").textContent = problem;
  if (typeof fresh === "string") return;
  const focused = document.activeElement;
  const focusedSelector =
    focused?.closest("#list tr") && `[data-id="${focused.closest("tr")?.dataset.id}"] ${focused.localName}`;
  list.replaceChildren(...fresh.childNodes);
  if (list.querySelector("table")) find("#library").hidden = false;
  const replacement = focusedSelector && list.querySelector(focusedSelector);
  if (replacement instanceof HTMLElement) replacement.focus();
  showTicks();
  await untickDeleted();
}

/** A ticked profile that the list lacks is on another page of it, or has been deleted. */
async function untickDeleted() {
  for (const id of [...ticked.keys()].filter((id) => !list.querySelector(`[data-id="${id}"]`)))
    await get(`/profiles/${id}?detail=basic`).catch(
      (error) => error instanceof ApiError && error.status === 404 && ticked.delete(id),
    );
  showTicks();
}

/**
 * Refreshes the list when the server reports a change. A hidden tab closes its event stream, since a browser opens at
 * most six connections to one server.
 */
function followEvents() {
  let isRefreshPending = false;
  const scheduleRefresh = () => {
    if (!isRefreshPending) setTimeout(() => refresh().finally(() => (isRefreshPending = false)), 100);
    isRefreshPending = true;
  };
  /** @type {EventSource | undefined} */
  let events;
  const follow = () => {
    events?.close();
    if (document.hidden) return;
    events = new EventSource(`${root}/api/v1/events?detail=basic`);
    for (const kind of ["open", "reload", "profile.created", "profile.updated", "profile.deleted"]) {
      events.addEventListener(kind, () => (isRefreshPending ? setTimeout(scheduleRefresh, 300) : scheduleRefresh()));
    }
    // A browser reconnects by itself, except after a reply with an error status.
    events.addEventListener("error", () => events?.readyState === EventSource.CLOSED && setTimeout(follow, 5000));
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}

/** Puts the search form's values into the address, and shows the first page of results. */
function applySearch() {
  const address = new URL(location.href);
  address.searchParams.delete("cursor");
  address.searchParams.set("q", field(search, "q").value);
  // With a second argument, `delete` removes the parameter only if it has that value.
  address.searchParams.delete("q", "");
  if (field(search, "pinned").checked) address.searchParams.set("pinned", "true");
  else address.searchParams.delete("pinned");
  history.replaceState(history.state, "", address);
  refresh();
}

/** @param {MouseEvent} event on a row's Edit button or checkbox */
function onListClick({ target }) {
  const { id, seq } = (target instanceof Element && target.closest("tr")?.dataset) || {};
  if (id && target instanceof HTMLButtonElement) attempt(() => editProfile(id, refresh));
  if (id && target instanceof HTMLInputElement) {
    if (ticked.has(id)) ticked.delete(id);
    else ticked.set(id, Number(seq));
    showTicks();
  }
}

function compareTicked() {
  const [base, id] = oldestFirst();
  location.assign(`${root}/p/${id}?base=${base}`);
}

async function mergeTicked() {
  find("#merge", HTMLButtonElement).disabled = true;
  find("#chosen").textContent = "Merging…";
  await attempt(async () => {
    const merge = await send("POST", "/merges", { profiles: oldestFirst() });
    location.assign(`${root}/p/${merge.id}`);
  });
  showTicks();
}

export function startList() {
  search.oninput = debounced(applySearch, 120);
  search.onsubmit = (event) => event.preventDefault();
  list.onclick = onListClick;
  find("#compare").onclick = compareTicked;
  document.querySelector("#merge")?.addEventListener("click", mergeTicked);
  addEventListener("pageshow", showTicks);
  followEvents();
}
