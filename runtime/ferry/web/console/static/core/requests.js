// Hooks that hold the state of a request.
import { api } from "./api.js";
import { pulse } from "./pulse.js";
import { useEffect, useRef, useState } from "./view.js";

const PATIENCE_SECONDS = 20;

/**
 * Runs `load` whenever `keys` change. The last value stays while the next is on its way, and while Ferry is out of
 * reach, which the page says. `refresh` is a `reload` that lets one that is under way finish.
 */
export function useLoaded(load, keys) {
  const [state, setState] = useState({});
  const [attempt, setAttempt] = useState(0);
  const busy = useRef(true);
  useEffect(() => {
    let current = true;
    function settle(next) {
      if (!current) return;
      busy.current = false;
      setState(next);
    }
    busy.current = true;
    load().then(
      (value) => settle({ value }),
      (error) => settle(({ value }) => ({ error, value: ["offline", "signed_off"].includes(error.type) ? value : undefined })),
    );
    return () => (current = false);
  }, [...keys, attempt]);
  const reload = () => setAttempt((count) => count + 1);
  return { ...state, reload, refresh: () => busy.current || reload() };
}

export function useGet(path, ...keys) {
  return useLoaded(() => api.get(path), [path, ...keys]);
}

/** As `useLoaded`, and again at every pulse: for what someone else may change. */
export function useLive(load, keys) {
  const loaded = useLoaded(load, keys);
  useEffect(() => void loaded.refresh(), [pulse.use()]);
  return loaded;
}

export function useLiveGet(path, ...keys) {
  return useLive(() => api.get(path, PATIENCE_SECONDS), [path, ...keys]);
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
  return { ...state, run, forget: () => setState({ busy: false }) };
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
