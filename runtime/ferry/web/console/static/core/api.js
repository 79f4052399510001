import { signal } from "./signal.js";
import { served, t } from "./translate.js";

/** Who is signed in: undefined until known, null for nobody. */
export const me = signal(undefined);

export class ApiError extends Error {
  constructor(type, message) {
    super(served(message));
    this.type = type;
  }
}

/** The response to a request under api/, or an ApiError. A Blob goes as it is, any other body as JSON. */
export async function request(method, path, body, signal) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    // Another site cannot set this header, which is how the service tells the console from a forged request.
    headers: { "X-Requested-With": "ferry", "Content-Type": isJson ? "application/json" : "application/octet-stream" },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new ApiError("offline", t("Cannot reach Ferry. Check your connection and try again."));
  });
  if (response.ok) return response;
  if (response.status === 401) me.set(null);
  // A reverse proxy's own error page is not JSON.
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(error?.type, error?.message ?? t("The server answered {status}.", { status: response.status }));
}

async function requestJson(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const api = {
  get: (path) => requestJson("GET", path),
  post: (path, body = {}) => requestJson("POST", path, body),
  put: (path, body) => requestJson("PUT", path, body),
  patch: (path, body) => requestJson("PATCH", path, body),
  delete: (path) => requestJson("DELETE", path),
};

/** A template tag that escapes each value as one path segment or query value. */
export function url(strings, ...values) {
  return String.raw(strings, ...values.map(encodeURIComponent));
}

/** A query string without the empty fields. */
export function query(fields) {
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
}
