import { language } from "./preferences.js";
import { signal } from "./signal.js";
import { t } from "./translate.js";

/** Who is signed in: undefined until known, null for nobody. */
export const me = signal(undefined);

/** Its `type` is the service's, or "offline" where no answer came, or "signed_off" where the company's sign-on has ended. */
export class ApiError extends Error {
  constructor(type, message) {
    super(message);
    this.type = type;
  }
}

export const offline = () => new ApiError("offline", t("Cannot reach Ferry. Check your connection and try again."));
const signedOff = () => new ApiError("signed_off", t("Your sign-in has ended. Reload the page to sign in again."));

/** Another site cannot set the first, which is how the service tells the console from a forged request. */
export const ownHeaders = () => ({ "X-Requested-With": "ferry", "Accept-Language": language() });

/** What a response that is not a success means. `body` is its text, which from a reverse proxy is not JSON. */
export function refusal(status, body) {
  let error;
  try {
    error = JSON.parse(body).error;
  } catch {
    error = undefined;
  }
  if (status === 401 && (!error?.message || me.get()?.via === "sso")) return signedOff();
  if (status === 401 && me.get() !== null) me.set(null);
  if (error?.message) return new ApiError(error.type, error.message);
  if (status === 413) return new ApiError("limit", t("This is too large for the web server in front of Ferry. Ask an admin."));
  return status >= 502 && status <= 504 ? offline() : new ApiError("failed", t("The server answered {status}.", { status }));
}

let renewing = Promise.resolve();

/** For a request that replaces the session's cookie. Others wait for it, since one with the old cookie would sign the page out. */
export function renewSession(send) {
  const sent = send();
  renewing = sent.catch(() => {});
  return sent;
}

/** The response to a request under api/, or an ApiError. A Blob goes as it is, any other body as JSON. */
export async function request(method, path, body, signal) {
  await renewing;
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    redirect: "manual",
    headers: { ...ownHeaders(), "Content-Type": isJson ? "application/json" : "application/octet-stream" },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => Promise.reject(offline()));
  if (response.ok) return response;
  // The service redirects nothing here, so it is a proxy that sends the browser to its login page.
  throw response.type === "opaqueredirect" ? signedOff() : refusal(response.status, await response.text().catch(() => ""));
}

/** Gives up after `seconds`, since a connection that has died may never say so. */
async function requestJson(method, path, body, seconds) {
  const patience = new AbortController();
  const timer = seconds && setTimeout(() => patience.abort(), seconds * 1000);
  try {
    const response = await request(method, path, body, patience.signal);
    return response.status === 204 ? null : await response.json().catch(() => Promise.reject(offline()));
  } finally {
    clearTimeout(timer);
  }
}

export const api = {
  get: (path, seconds) => requestJson("GET", path, undefined, seconds),
  post: (path, body = {}, seconds) => requestJson("POST", path, body, seconds),
  put: (path, body) => requestJson("PUT", path, body),
  patch: (path, body) => requestJson("PATCH", path, body),
  delete: (path) => requestJson("DELETE", path),
};

/** Fetched first, since a link would save a refusal under the file's name, and could not name the reader's language. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A template tag that escapes each value as one path segment or query value. */
export function url(strings, ...values) {
  return String.raw(strings, ...values.map(encodeURIComponent));
}

/** A query string without the empty fields. */
export function query(fields) {
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
}
