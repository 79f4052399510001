// The user's workspace, as the API offers it.
import { api, ApiError, me } from "../core/api.js";
import { bytes } from "../core/format.js";
import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";

/** Changes whenever the workspace may have. */
export const workspaceVersion = signal(0);
export const workspaceChanged = () => workspaceVersion.set(workspaceVersion.get() + 1);

export const fileRoute = (path) => `files/${path.split("/").map(encodeURIComponent).join("/")}`;
export const fileAddress = (path) => `api/${fileRoute(path)}`;
export const isPicture = (path) => /\.(png|jpe?g|gif|webp)$/i.test(path);

export async function upload(file) {
  const limit = me.get().upload_bytes;
  if (file.size > limit) {
    const values = { name: file.name, size: bytes(file.size), limit: bytes(limit) };
    throw new ApiError("limit", t("{name} is {size}. The limit for one file is {limit}.", values));
  }
  const stored = await api.put(fileRoute(file.name), file);
  workspaceChanged();
  return stored;
}

export async function remove(path) {
  await api.delete(fileRoute(path));
  workspaceChanged();
}
