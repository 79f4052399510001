// What this browser remembers: language and theme. "auto" follows the browser.
import { signal } from "./signal.js";

const KEY = "ferry.preferences";
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export const preferences = signal({ language: "auto", theme: "auto", ...JSON.parse(localStorage.getItem(KEY)) });

export function prefer(changes) {
  preferences.set({ ...preferences.get(), ...changes });
  localStorage.setItem(KEY, JSON.stringify(preferences.get()));
  applyPreferences();
}

export function language() {
  const chosen = preferences.get().language;
  const tag = chosen === "auto" ? navigator.languages.find((each) => /^(zh|en)\b/i.test(each)) : chosen;
  return /^zh/i.test(tag) ? "zh-CN" : "en";
}

export function applyPreferences() {
  const { theme } = preferences.get();
  const systemTheme = darkScheme.matches ? "dark" : "light";
  document.documentElement.dataset.theme = theme === "auto" ? systemTheme : theme;
  document.documentElement.lang = language();
}

darkScheme.addEventListener("change", applyPreferences);
