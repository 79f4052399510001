// Reading server-sent events. An EventSource cannot name the reader's language, and hides the service's heartbeat.
import { offline, request } from "../core/api.js";

// The service sends something every three seconds.
const SILENCE_MS = 10_000;

/** Hands each message's data to `onData`, until the stream ends. Throws an ApiError if it is refused, breaks or falls silent. */
export async function readEvents(path, stopping, onOpen, onData) {
  let watchdog;
  function heard() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => stopping.abort(), SILENCE_MS);
  }
  try {
    heard();
    const reader = (await request("GET", path, undefined, stopping.signal)).body.getReader();
    const decoder = new TextDecoder();
    onOpen();
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read().catch(() => Promise.reject(offline()));
      if (done) return;
      heard();
      const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
      rest = lines.pop();
      lines.filter((line) => line.startsWith("data:")).forEach((line) => onData(JSON.parse(line.slice(5))));
    }
  } finally {
    clearTimeout(watchdog);
  }
}
