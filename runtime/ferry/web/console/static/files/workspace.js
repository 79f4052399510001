// The user's workspace, as the API offers it.
import { api, query, request } from "../core/api.js";
import { signal } from "../core/signal.js";

/** Changes whenever the workspace may have. */
export const workspaceVersion = signal(0);
export const workspaceChanged = () => workspaceVersion.set(workspaceVersion.get() + 1);

export const escaped = (path) => path.split("/").map(encodeURIComponent).join("/");
export const versionsRoute = (path) => `versions/${escaped(path)}`;
export const fileRoute = ({ path, version, at }) => `files/${escaped(path)}?${query({ version, at })}`.replace(/\?$/, "");
export const fileAddress = (file) => `api/${fileRoute(file)}`;
export const isPicture = (path) => /\.(png|jpe?g|gif|webp)$/i.test(path);

/** Says whether it can be had back. */
export async function remove(path) {
  const response = await request("DELETE", fileRoute({ path }));
  workspaceChanged();
  return response.headers.get("X-Ferry-Not-Kept") === "0";
}

/** Drops the versions of a deleted file. A refusal means that the list was out of date. */
export async function forget(path) {
  await api.delete(versionsRoute(path)).finally(workspaceChanged);
}

export async function restore(path, version) {
  await api.post(versionsRoute(path), { version });
  workspaceChanged();
}
