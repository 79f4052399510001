import { language } from "./preferences.js";
import { t } from "./translate.js";

export function number(value, maximumFractionDigits = 0) {
  return value.toLocaleString(language(), { maximumFractionDigits });
}

export function bytes(size) {
  const units = ["B", "KB", "MB", "GB"];
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), units.length - 1);
  return `${number(size / 1024 ** power, 1)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return t("{count} ms", { count: number(seconds * 1000) });
  if (seconds < 120) return t("{count} s", { count: number(seconds, 1) });
  if (seconds < 7200) return t("{count} min", { count: number(seconds / 60) });
  return t("{count} h", { count: number(seconds / 3600) });
}

/** The service gives every time in seconds since 1970. */
export function dateTime(time, timeStyle = "short") {
  return new Date(time * 1000).toLocaleString(language(), { dateStyle: "medium", timeStyle });
}

export function json(value) {
  return JSON.stringify(value, null, 2);
}

export function fileName(path) {
  return path.split("/").pop();
}
