// Getting a message to the service. It has a key, so trying again is safe when an answer is lost.
import { api, url } from "../core/api.js";
import { listChanged } from "../core/pulse.js";

const TRIES = 3;
const PAUSE_MS = 700;
const PATIENCE_SECONDS = 10;

async function insist(path, body) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await api.post(path, body, PATIENCE_SECONDS * attempt);
    } catch (error) {
      if (error.type !== "offline" || attempt === TRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }
}

export async function sendTo(id, message) {
  await insist(url`conversations/${id}/messages`, message);
  listChanged();
}

/** Returns the new conversation's id. */
export async function begin(message) {
  const { id, status } = await insist("conversations", { key: message.key });
  try {
    await sendTo(id, message);
  } catch (error) {
    // Only a refusal shows that the conversation is empty.
    if (status === "new" && ["usage", "limit", "not_found", "conflict"].includes(error.type)) await api.delete(url`conversations/${id}`);
    throw error;
  }
  return id;
}
