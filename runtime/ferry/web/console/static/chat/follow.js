// Keeps up with a conversation's events, across dropped connections and restarts of the service.
import { url } from "../core/api.js";
import { useEffect, useMemo, useState } from "../core/view.js";
import { readEvents } from "./stream.js";

const RETRY_MS = 1500;
const DRAW_MS = 40; // A fast model sends pieces more often than they are worth drawing.

const NOTHING_PASSING = { reply: { text: "", reasoning: "" }, progress: null };
const START = { events: [], ...NOTHING_PASSING, link: "opening", error: null };

/**
 * The stored `events`, the `reply` being written, why none is yet (`progress`), and the `link` to the service:
 * opening, open, idle or lost. It looks again when `version` changes, and on `resume`, after anything that starts a task.
 */
export function useFollowed(id, version) {
  const [state, setState] = useState(START);
  const follower = useMemo(() => id && new Follower(id, setState), [id]);
  useEffect(() => () => follower?.close(), [follower]);
  useEffect(() => {
    if (follower && !follower.stopping) follower.open();
  }, [follower, version]);
  return { ...state, resume: () => follower.open() };
}

class Follower {
  constructor(id, publish) {
    this.path = url`conversations/${id}`;
    this.publish = publish;
    this.state = START;
    this.shown = ""; // Of the reply, when the connection last broke.
  }

  async open() {
    this.close();
    const stopping = (this.stopping = new AbortController());
    let idle = false;
    // The service starts each stream with all of the reply so far.
    const onOpen = () => this.change({ ...NOTHING_PASSING, link: "open" });
    const onData = (update) => (update.type === "idle" ? (idle = true) : this.stopping === stopping && this.receive(update));
    const failure = await readEvents(`${this.path}/events?after=${this.last()?.seq ?? 0}`, stopping, onOpen, onData).catch((error) => error);
    if (this.stopping !== stopping) return;
    this.stopping = null;
    if (["not_found", "forbidden"].includes(failure?.type)) this.change({ link: "idle", error: failure });
    // Idle before its task's end, the service is restarting, and the task goes on afterwards.
    else if (idle && (this.last()?.type ?? "end") === "end") this.change({ ...NOTHING_PASSING, link: "idle" });
    else {
      this.shown = this.state.reply.text || this.shown;
      this.change({ link: "lost" });
      this.reopening = setTimeout(() => this.open(), RETRY_MS);
    }
  }

  close() {
    this.stopping?.abort();
    this.stopping = null;
    clearTimeout(this.reopening);
  }

  receive(update) {
    const { events, reply } = this.state;
    if (update.type === "progress") this.change({ progress: update });
    else if (update.type === "delta") {
      this.change({ reply: { text: reply.text + update.text, reasoning: reply.reasoning + update.reasoning }, progress: null });
    } else if (update.type === "addition") this.change({ events: [...events, update] });
    else {
      // A service that is killed has not stored the last moment's words.
      if (update.broken_off && this.shown.startsWith(update.broken_off)) update.broken_off = this.shown;
      this.shown = "";
      this.change({ ...NOTHING_PASSING, events: [...events, update] });
    }
  }

  last() {
    return this.state.events[this.state.events.length - 1];
  }

  change(changes) {
    this.state = { ...this.state, ...changes };
    this.drawing ??= setTimeout(() => {
      this.drawing = null;
      this.publish(this.state);
    }, DRAW_MS);
  }
}
