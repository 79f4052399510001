import { chinese } from "./chinese.js";
import { language } from "./preferences.js";

/** `english` in the reader's language, with each {name} filled in. Pass a literal: a test looks every one up. */
export function t(english, values = {}) {
  const text = language() === "en" ? english : chinese[english];
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
