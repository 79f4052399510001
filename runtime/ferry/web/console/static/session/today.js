import { dateTime, number } from "../core/format.js";
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Section } from "../widgets/section.js";

export function TodaysUsage() {
  const today = useGet("usage/today").value;
  const used = today && number(today.tokens);
  const about = today?.limit
    ? t("Today you have used {used} of your {limit} tokens. The count starts again at {time}.", { used, limit: number(today.limit), time: dateTime(today.ends) })
    : today && t("Today you have used {used} tokens.", { used });
  return html`<${Section} title=${t("Usage")} about=${about} />`;
}
