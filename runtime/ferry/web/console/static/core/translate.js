import { chinese, chineseOfService } from "./chinese.js";
import { language } from "./preferences.js";

/** `english` in the reader's language, with each {name} filled in. Pass a literal: a test looks every one up. */
export function t(english, values = {}) {
  const text = language() === "en" ? english : chinese[english];
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** The service speaks English. The sentences that a colleague meets in everyday use are translated here. */
export function served(english) {
  return (language() !== "en" && chineseOfService.get(english)) || english;
}
