// Sending a file to the workspace, with its progress. Only XMLHttpRequest tells that.
import { ApiError, me, offline, ownHeaders, refusal } from "../core/api.js";
import { bytes } from "../core/format.js";
import { t } from "../core/translate.js";
import { fileAddress, workspaceChanged } from "./workspace.js";

const STALLED_MS = 60_000;

/** By name, the latest upload. The next of that name waits for it, or the earlier one could land last. */
const latest = new Map();

/** Returns `done`, which gives the stored file or, once `cancel` was called, null. `onProgress` gets a share of 1. */
export function upload(file, onProgress) {
  const transfer = { cancelled: false, stop: () => {} };
  const done = Promise.resolve(latest.get(file.name))
    .then(() => transfer.cancelled || send(file, transfer, onProgress))
    .then(
      (stored) => (transfer.cancelled ? null : stored),
      (error) => (transfer.cancelled ? null : Promise.reject(named(file, error))),
    );
  latest.set(file.name, done.catch(() => {}));
  function cancel() {
    transfer.cancelled = true;
    transfer.stop();
  }
  return { done, cancel };
}

function named({ name }, error) {
  return error.message.includes(name) ? error : new ApiError(error.type, t("{name}: {reason}", { name, reason: error.message }));
}

function send(file, transfer, onProgress) {
  const limit = me.get().upload_bytes;
  if (file.size > limit) {
    throw new ApiError("limit", t("{name} is over the limit for one file, {limit}.", { name: file.name, limit: bytes(limit) }));
  }
  const request = new XMLHttpRequest();
  let watchdog;
  function moved() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => request.abort(), STALLED_MS);
  }
  transfer.stop = () => request.abort();
  request.upload.onprogress = ({ loaded, total }) => {
    moved();
    onProgress(total ? loaded / total : 1);
  };
  // Once it has all left, it will be stored whether or not anyone waits for the answer.
  request.upload.onload = () => (transfer.stop = () => {});
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      clearTimeout(watchdog);
      workspaceChanged();
      if (request.status === 200 && request.getResponseHeader("Content-Type")?.includes("json")) resolve(JSON.parse(request.responseText));
      else reject(request.status ? refusal(request.status, request.responseText) : offline());
    };
    request.open("PUT", fileAddress({ path: file.name }));
    Object.entries(ownHeaders()).forEach((header) => request.setRequestHeader(...header));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.send(file);
    moved();
  });
}
