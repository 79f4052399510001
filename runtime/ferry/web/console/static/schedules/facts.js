// What a schedule does, when, and what it may do with no one asked.
import { labelOf } from "../chat/tool-labels.js";
import { visible } from "../chat/arguments.js";
import { dateTime } from "../core/format.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Fold } from "../widgets/fold.js";
import { inWords } from "./timetable.js";

export function ScheduleFacts({ schedule }) {
  const { text, timezone, next, unattended } = schedule;
  const { tools, sites, allowed, guarded } = unattended;
  const folded = (summary, names) => names.length > 0 && html`<${Fold} summary=${summary}><p><code>${names.join(", ")}</code></p><//>`;
  return html`
    <dl class="schedule-facts">
      <dt>${t("What to do")}</dt>
      <dd class="written">${visible(text)}</dd>
      <dt>${t("When")}</dt>
      <dd>${inWords(schedule)} <span class="muted">(${timezone})</span></dd>
      ${next.length > 0 && html`<dt>${t("Next, by your clock")}</dt><dd>${next.map((time) => dateTime(time)).join(" · ")}</dd>`}
      <dt>${t("Without asking you")}</dt>
      <dd>
        ${sites.map((site) => html`<p><strong>${t("Anything in the browser on {site}", { site })}</strong></p>`)}
        ${tools.map((tool) => html`<p><strong>${labelOf(tool)}</strong> <code class="muted">${tool}</code></p>`)}
        ${folded(t("The {count} tools that never ask", { count: allowed.length }), allowed)}
        ${folded(t("{count} more, until it has read a file or a page", { count: guarded.length }), guarded)}
        <p class="muted">${t("Anything else waits for your approval.")}</p>
      </dd>
    </dl>
  `;
}
