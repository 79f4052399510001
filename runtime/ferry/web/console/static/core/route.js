// Routes live in the hash, so the page works under any sub-path.
import { signal } from "./signal.js";

const parts = () => location.hash.split("/").slice(1);

/** "#/c/42" is ["c", "42"]. */
export const route = signal(parts());

export function go(hash, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  route.set(parts());
}

addEventListener("hashchange", () => route.set(parts()));
