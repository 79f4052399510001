import { number } from "../core/format.js";
import { language } from "../core/preferences.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";

export const tokensOf = (row) => row.prompt_tokens + row.completion_tokens;

const percent = (part) => `${100 * (part || 0)}%`;
const dayName = (day) => new Date(day).toLocaleDateString(language(), { month: "short", day: "numeric", timeZone: "UTC" });
const compact = (value) => value.toLocaleString(language(), { notation: "compact", maximumSignificantDigits: 3 });

/** A column for each of `days`, with or without a row. */
export function DailyChart({ days, rows }) {
  const most = Math.max(...rows.map(tokensOf), 10);
  const step = 2 * 10 ** Math.floor(Math.log10(most / 2));
  const top = Math.ceil(most / step) * step;
  function column(day) {
    const row = rows.find(({ name }) => name === day) ?? { prompt_tokens: 0, completion_tokens: 0 };
    const label = t("{day}: {count} tokens", { day: dayName(day), count: number(tokensOf(row)) });
    return html`
      <div role="img" title=${label} aria-label=${label}>
        <i class="reply" style=${{ height: percent(row.completion_tokens / top) }} />
        <i style=${{ height: percent(row.prompt_tokens / top) }} />
      </div>
    `;
  }
  return html`
    <figure class="chart">
      <figcaption>${t("Tokens a day")}<span><i />${t("Prompt tokens")}</span><span><i class="reply" />${t("Reply tokens")}</span></figcaption>
      <div class="scale" aria-hidden="true">${[top, top / 2, 0].map((value) => html`<span>${compact(value)}</span>`)}</div>
      <div class="columns">${days.map(column)}</div>
      <div class="days" aria-hidden="true"><span>${dayName(days[0])}</span><span>${dayName(days[days.length - 1])}</span></div>
    </figure>
  `;
}

export function Share({ of }) {
  return html`<i class="share" style=${{ width: percent(of) }} />`;
}
