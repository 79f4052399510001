import { api } from "../core/api.js";
import { language } from "../core/preferences.js";
import { useLoaded } from "../core/requests.js";

// A long conversation names skills many times, and asks for their list once.
const lists = new Map();

/** A skill's name in the reader's language. */
export function useSkillTitle(name) {
  function load() {
    if (!lists.has(language())) lists.set(language(), api.get("skills").catch(() => []));
    return lists.get(language());
  }
  return useLoaded(load, []).value?.find((skill) => skill.name === name)?.title ?? name;
}
