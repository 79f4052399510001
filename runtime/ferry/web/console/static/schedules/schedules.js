import { Outcome } from "../chat/labels.js";
import { api, url } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { listChanged, listVersion } from "../core/pulse.js";
import { useAction, useLiveGet } from "../core/requests.js";
import { go } from "../core/route.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Page } from "../shell/page.js";
import { confirmDeletion } from "../widgets/dialog.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Badge, Empty, Failure, Loaded, Notice } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { ScheduleFacts } from "./facts.js";
import { openNewSchedule } from "./new-schedule.js";

export function Schedules() {
  const tools = html`<button class="button" onClick=${openNewSchedule}><${Icon} name="plus" />${t("New schedule")}</button>`;
  return html`
    <${Page} title=${t("Schedules")}>
      <${Section} title=${t("Your schedules")} about=${t("Make one here, or tell Ferry: “Every Monday at nine…”. Each run is a conversation.")} tools=${tools}>
        <${List} path="schedules" />
      <//>
    <//>
  `;
}

export function EveryonesSchedules() {
  return html`<${Section} title=${t("Schedules")} about=${t("Everyone’s schedules. Each runs as its owner.")}><${List} path="schedules?all=true" withOwners /><//>`;
}

function List({ path, withOwners = false }) {
  const card = (schedule) => html`<${Card} key=${schedule.id} schedule=${schedule} withOwner=${withOwners} />`;
  const show = (list) => (list.length ? list.map(card) : html`<${Empty} icon="history" title=${t("No schedules yet")} />`);
  return html`<${Loaded} from=${useLiveGet(path, listVersion.use())}>${show}<//>`;
}

function Card({ schedule, withOwner }) {
  const { id, user, text, paused, runs } = schedule;
  const path = url`schedules/${id}`;
  const name = text.slice(0, 40);
  const act = useAction((action) => action().finally(listChanged));
  const button = (label, action) => html`<button class="button" aria-disabled=${act.busy} onClick=${({ detail: clicks }) => !act.busy && clicks < 2 && act.run(action)}>${label}</button>`;
  const runNow = async () => go(`#/c/${(await api.post(`${path}/runs`)).conversation}`);
  const remove = () =>
    confirmDeletion({ title: t("Delete schedule"), consequence: t("“{name}” will not run again. The conversations of its runs stay.", { name }), action: () => api.delete(path).then(listChanged) });
  const run = ({ conversation, due, status }) => html`<li><a href="#/c/${conversation}">${dateTime(due)}</a><${Outcome} status=${status} /></li>`;
  return html`
    <article class="schedule" aria-label=${name}>
      ${(withOwner || paused) && html`<p>${withOwner && html`<strong>${user}</strong> `}${paused && html`<${Badge}>${t("Paused")}<//>`}</p>`}
      <${ScheduleFacts} schedule=${schedule} />
      ${runs.length > 0 && html`<ul class="runs" aria-label=${t("Latest runs")}>${runs.map(run)}</ul>`}
      ${runs[0]?.undelivered.map((why) => html`<${Notice} tone="warn">${t("The message about its latest run has not gone out.")} ${why}<//>`)}
      <${Failure} error=${act.error} />
      <div class="buttons">
        ${button(t("Run now"), runNow)}
        ${button(paused ? t("Resume") : t("Pause"), () => api.patch(path, { paused: !paused }))}
        <${IconButton} icon="trash" label=${t("Delete {name}", { name })} onClick=${remove} />
      </div>
    </article>
  `;
}
