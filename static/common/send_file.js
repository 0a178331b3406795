// Sends one file, and tells how far its upload and its import are.

import { ApiError, UNREACHABLE, get, root } from "./api.js";

const POLL_MS = 250;

/**
 * @typedef {object} Progress
 * @property {string} text such as "Reading 40%"
 * @property {number | null} share null if it cannot be told
 */

/** @typedef {{stage: "receiving" | "waiting" | "reading" | "building" | "ended", received: number, read: number}} Import */

/** @type {Progress} */
const BUILDING = { text: "Building the profile", share: null };

/** @typedef {File & {parts?: File[]}} Upload an archive that the page has made names its files */

/**
 * @param {string} verb
 * @param {number} bytes how many are done
 * @param {Upload} file
 * @returns {Progress}
 */
function partly(verb, bytes, { size, parts = [] }) {
  let end = 0;
  const partsDone = parts.filter((part) => (end += part.size) < bytes).length;
  const place = `file ${Math.min(partsDone + 1, parts.length)} of ${parts.length}`;
  return { text: `${verb} ${parts.length > 2 ? place : `${Math.floor((bytes / size) * 100)}%`}`, share: bytes / size };
}

/**
 * @param {Import} state
 * @param {Upload} file
 * @returns {Progress}
 */
function describeImport({ stage, received, read }, file) {
  if (stage === "receiving") return partly("Sending", received, file);
  if (stage === "waiting") return { text: "Waiting for other imports", share: null };
  return stage === "reading" && read < file.size ? partly("Reading", read, file) : BUILDING;
}

/**
 * @param {"profiles" | "symbols"} route
 * @param {File} file
 * @param {(progress: Progress) => void} onProgress
 * @returns {Promise<any>}
 */
export function sendFile(route, file, onProgress) {
  // crypto.randomUUID is missing from a page that is served without TLS.
  const id = [...crypto.getRandomValues(new BigUint64Array(2))]
    .map((part) => part.toString(16).padStart(16, "0"))
    .join("");
  // fetch does not report an upload's progress.
  const request = new XMLHttpRequest();
  const isAnswered = () => request.readyState === XMLHttpRequest.DONE;

  async function followImport() {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (isAnswered()) return;
    // Behind a load balancer, the question may reach a server that does not have the upload.
    const state = await get(`/uploads/${id}`).catch(() => null);
    if (state && !isAnswered()) onProgress(describeImport(state, file));
    await followImport();
  }

  request.open("POST", `${root}/api/v1/${route}?${new URLSearchParams({ name: file.name })}`);
  request.setRequestHeader("upload-id", id);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) =>
    onProgress(loaded < total ? partly("Sending", loaded, file) : { text: "Reading", share: null });
  if (route === "profiles") request.upload.onload = followImport;
  return new Promise((resolve, reject) => {
    request.onload = () =>
      request.status === 201 ? resolve(request.response) : reject(new ApiError(request.status, request.response));
    request.onerror = () => reject(new Error(`${UNREACHABLE}, or this is a folder and not a file`));
    request.send(file);
  });
}
