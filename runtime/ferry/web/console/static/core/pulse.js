// Asks the service every few seconds who is signed in and what has changed.
// A stream would do it sooner, but a browser gives all of a site's tabs six connections between them.
import { api, me } from "./api.js";
import { signal } from "./signal.js";

const EVERY_MS = 3000;
// Most of a company's consoles are open and untouched, and asking that often would be a third of the service's work.
const UNTOUCHED_AFTER_MS = 120_000;
const UNTOUCHED_EVERY_MS = 15_000;
const PATIENCE_SECONDS = 6;

/** Counts the answers. */
export const pulse = signal(0);
/** Why the last one did not come, or null. */
export const outage = signal(null);
/** Changes whenever one of the user's conversations is added, renamed, used or deleted. */
export const listVersion = signal(0);
export const listChanged = () => listVersion.set(listVersion.get() + 1);

let revision;
let timer;
let asking = false;
let touched = Date.now();
const isUntouched = () => Date.now() - touched > UNTOUCHED_AFTER_MS;

export async function beat() {
  if (asking) return;
  clearTimeout(timer);
  asking = true;
  const before = me.get();
  try {
    const now = await api.get("session", PATIENCE_SECONDS);
    // Signing in or out meanwhile has the later word.
    if (me.get() === before) take(now);
    if (outage.get()) outage.set(null);
    pulse.set(pulse.get() + 1);
  } catch (error) {
    if (error.message !== outage.get()?.message) outage.set(error);
  }
  asking = false;
  if (!document.hidden) timer = setTimeout(beat, isUntouched() && !outage.get() ? UNTOUCHED_EVERY_MS : EVERY_MS);
}

function take(now) {
  const facts = (user) => JSON.stringify(user && { ...user, revision: null });
  if (facts(now) !== facts(me.get())) me.set(now);
  if (revision !== undefined && now?.revision !== revision) listChanged();
  revision = now?.revision ?? null;
}

function touch() {
  const was = isUntouched();
  touched = Date.now();
  if (was) beat();
}

for (const type of ["pointermove", "pointerdown", "keydown"]) addEventListener(type, touch, { passive: true });
for (const type of ["visibilitychange", "focus", "online"]) addEventListener(type, () => document.hidden || beat());
