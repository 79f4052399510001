// A message that the service has not taken yet: its text and its files, as one thing.
// It outlasts a reload and a look at another conversation, and its uploads go on meanwhile.
import { me } from "../core/api.js";
import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";
import { upload } from "../files/upload.js";

const EMPTY = { text: "", files: [], sent: null };
const drafts = new Map();
const uploads = new Map();

/** crypto.randomUUID needs HTTPS. */
export const newKey = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

/** `place` is "new", a conversation's id, or that with the number of a message that is being edited. */
export function draftAt(place) {
  const key = `ferry.draft.${me.get().name}.${place}`;
  if (!drafts.has(key)) drafts.set(key, new Draft(key));
  return drafts.get(key);
}

/** Each of its files is {id, name}, with its `progress`, then its `path` or an `error`. */
class Draft {
  constructor(key) {
    this.key = key;
    const kept = { ...EMPTY, ...JSON.parse(sessionStorage.getItem(key)) };
    const cutOff = (file) => ({ ...file, error: file.error ?? t("{name} was not uploaded. Attach it again, or remove it.", file) });
    this.state = signal({ ...kept, files: kept.files.map((file) => (file.path ? file : cutOff(file))) });
  }

  change(changes) {
    this.state.set({ ...this.state.get(), ...changes });
    try {
      sessionStorage.setItem(this.key, JSON.stringify(this.state.get()));
    } catch {
      // Too long for the browser's storage. It stays until the page is closed, and no older text comes back.
      sessionStorage.removeItem(this.key);
    }
  }

  attach(file) {
    const [id, { name }] = [newKey(), file];
    const update = (facts) => this.change({ files: this.state.get().files.map((each) => (each.id === id ? { ...each, ...facts } : each)) });
    this.state.get().files.filter((each) => each.name === name).forEach((each) => this.remove(each));
    this.change({ files: [...this.state.get().files, { id, name, progress: 0 }] });
    uploads.set(id, upload(file, (progress) => update({ progress })));
    uploads
      .get(id)
      .done.then((stored) => stored && update({ path: stored.path }), (error) => update({ error: error.message }))
      .finally(() => uploads.delete(id));
  }

  remove({ id }) {
    uploads.get(id)?.cancel();
    this.change({ files: this.state.get().files.filter((each) => each.id !== id) });
  }

  /** What to send. Its key stays the same for the same content, so that the service takes it once. */
  message() {
    const { text, files, sent } = this.state.get();
    const ids = files.map(({ id }) => id);
    const key = sent && sent.text === text && sent.ids.join() === ids.join() ? sent.key : newKey();
    this.change({ sent: { key, text, ids } });
    return { key, text: text.trim(), files: files.map(({ path }) => path) };
  }

  /** The service has the message of this key. What was written or attached since then stays. */
  taken(key) {
    const { text, files, sent } = this.state.get();
    if (sent?.key !== key) return;
    const rest = text.startsWith(sent.text) ? text.slice(sent.text.length).trimStart() : text;
    this.change({ text: rest, files: files.filter(({ id }) => !sent.ids.includes(id)), sent: null });
  }

  /** Becomes the draft of the conversation that it began. */
  moveTo(place) {
    const old = this.key;
    this.key = draftAt(place).key;
    drafts.delete(old);
    sessionStorage.removeItem(old);
    drafts.set(this.key, this);
    this.change({});
  }

  discard() {
    this.state.get().files.forEach((file) => this.remove(file));
    this.change({ ...EMPTY, open: false });
  }
}
