// Calls the server's API. A failure becomes an Error whose message is for people.

/** The path under which the server is published, such as `/emberview`. It is empty for a server at `/`. */
export const root = document.documentElement.dataset.root ?? "";
export const UNREACHABLE = "the server cannot be reached";
export const SIGNED_OUT = "you are signed out. Reload the page to sign in again";

/**
 * Sent with each read. On a page that was opened by a short link, these hold the link's code as a bearer token.
 * @type {Record<string, string>}
 */
export const authHeaders = {};

/** A reply with an error status. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{error?: {code: string, message: string}} | null} body
   */
  constructor(status, body) {
    const message = body?.error?.message ?? `the server answered ${status}`;
    super(status === 401 ? SIGNED_OUT : message);
    this.status = status;
    this.code = body?.error?.code ?? "";
  }
}

/**
 * Resolves to the response if its status is a success, and throws otherwise.
 * @param {string} path below /api/v1
 * @param {RequestInit} [options]
 */
export async function callApi(path, options) {
  const reply = await fetch(`${root}/api/v1${path}`, { headers: authHeaders, ...options }).catch((error) => {
    throw options?.signal?.aborted ? error : new Error(UNREACHABLE);
  });
  if (!reply.ok) throw new ApiError(reply.status, await reply.json().catch(() => null));
  return reply;
}

/** @type {((path: string) => any) | null} */
let localAnswer = null;

/** @param {(path: string) => object} answer stands in for the server, in an exported HTML file */
export const answerLocally = (answer) => void (localAnswer = answer);

/**
 * @template {string} Path
 * @param {Path} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<import("./types.js").ReplyTo<Path>>}
 */
export const get = async (path, signal) => localAnswer?.(path) ?? (await callApi(path, { signal })).json();

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [conditions] headers such as If-Match
 * @returns {Promise<any>}
 */
export async function send(method, path, body, conditions) {
  const reply = await callApi(path, {
    method,
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", ...conditions },
  });
  return reply.status === 204 ? null : reply.json();
}

// For the Back button, a browser may restore a whole page from its cache. The user may have lost access in the
// meantime, so a restored page is hidden and loaded again.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.body.hidden = true;
  location.reload();
});
