// Takes the profile off the screen when the link that it was opened by has ended.

import { root } from "../common/api.js";
import { boot } from "./state/boot.js";

const CHECK_MILLISECONDS = 5000;

async function check() {
  const headers = { authorization: `Bearer ${boot.link}` };
  // A server that cannot be reached has revoked nothing.
  const reply = await fetch(`${root}/api/v1/profiles/${boot.profile.id}?detail=basic`, { headers }).catch(() => null);
  if (reply?.status !== 410 && reply?.status !== 404) return;
  document.body.replaceChildren();
  // The server's page says why the link has ended.
  location.reload();
}

export function startLinkWatch() {
  if (!boot.link) return;
  const checkIfSeen = () => void (document.hidden || check());
  setInterval(checkIfSeen, CHECK_MILLISECONDS);
  document.addEventListener("visibilitychange", checkIfSeen);
}
