// Hooks that hold the state of a request.
import { api } from "./api.js";
import { useEffect, useState } from "./view.js";

/** Runs `load` whenever `keys` change. The last value stays while the next is on its way. */
export function useLoaded(load, keys) {
  const [state, setState] = useState({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    let current = true;
    load().then(
      (value) => current && setState({ value }),
      (error) => current && setState({ error }),
    );
    return () => (current = false);
  }, [...keys, attempt]);
  return { ...state, reload: () => setAttempt((count) => count + 1) };
}

export function useGet(path, ...keys) {
  return useLoaded(() => api.get(path), [path, ...keys]);
}

/** Wraps something that a person starts, with whether it is under way and how it failed. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false });
  async function run(...values) {
    setState({ busy: true });
    try {
      setState({ busy: false, value: await action(...values) });
    } catch (error) {
      setState({ busy: false, error });
    }
  }
  return { ...state, run };
}

/** `value`, once it has stopped changing: a search waits for a pause in typing. */
export function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 200);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
