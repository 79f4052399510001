// Reading server-sent events. An EventSource cannot name the reader's language, and hides the service's heartbeat.
import { offline, request } from "../core/api.js";

// The service sends something every three seconds.
const SILENCE_MS = 10_000;
// Shorter, since after one dead connection the browser offers its other dead ones, and each must be given up.
const OPENING_MS = 5000;

/** Hands each message's data to `onData`, until the stream ends. Throws an ApiError if it is refused, breaks or falls silent. */
export async function readEvents(path, stopping, onOpen, onData) {
  let watchdog;
  function heard(patience = SILENCE_MS) {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => stopping.abort(), patience);
  }
  try {
    heard(OPENING_MS);
    const reader = (await request("GET", path, undefined, stopping.signal)).body.getReader();
    const decoder = new TextDecoder();
    heard();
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
