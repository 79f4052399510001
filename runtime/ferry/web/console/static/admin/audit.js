import { Outcome } from "../chat/labels.js";
import { query } from "../core/api.js";
import { dateTime, json } from "../core/format.js";
import { useLiveGet, useSettled } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Dialog, openDialog } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";
import { askToVerify } from "./audit-seal.js";

const PAGE = 50;

export function Audit() {
  const [typed, setTyped] = useState({});
  const { user, tool, since, until } = useSettled(typed);
  const filter = query({ person: user, tool: tool && `*${tool}*`, since: midnight(since, 0), until: midnight(until, 1) });
  const bound = (name) => ({ onInput: ({ target }) => setTyped({ ...typed, [name]: target.value.trim() }) });
  const tools = html`
    <div class="buttons">
      <button class="button" onClick=${askToVerify}>${t("Verify")}</button>
      <a class="button" href="api/audit.jsonl?${filter}" download="audit.jsonl"><${Icon} name="download" />${t("Export")}</a>
    </div>
  `;
  return html`
    <${Section} title=${t("Audit log")} about=${t("Every call, decision, sign-in and change of release.")} tools=${tools}>
      <div class="fields">
        <${Field} label=${t("User")} autocapitalize="none" ...${bound("user")} />
        <${Field} label=${t("Tool")} autocapitalize="none" ...${bound("tool")} />
        <${Field} label=${t("First day")} type="date" max="9998-12-31" ...${bound("since")} />
        <${Field} label=${t("Last day")} type="date" max="9998-12-31" ...${bound("until")} />
      </div>
      <${Entries} key=${filter} filter=${filter} />
    <//>
  `;
}

/** The start of the day `later` days after `date`, in the reader's time zone. */
function midnight(date, later) {
  if (!date) return "";
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toISOString();
}

function Entries({ filter }) {
  const [starts, setStarts] = useState([]); // The `before` of each page turned to, the one shown first.
  const entries = useLiveGet(`audit?${query({ before: starts[0], limit: PAGE + 1 })}&${filter}`);
  const columns = [
    [t("Time"), ({ time }) => html`<time>${dateTime(Date.parse(time) / 1000, "medium")}</time>`],
    [t("User"), ({ user }) => html`<p class="name">${user}</p>`],
    [t("Action"), (entry) => html`${entry.detail.replaced ? t("Skill replaced") : actionName(entry.action)} <code class="muted">${objectOf(entry)}</code>`],
    [t("Concerning"), ({ about }) => html`<p class="name">${about ?? "–"}</p>`],
    [t("Outcome"), ({ outcome }) => html`<${Outcome} status=${outcome} />`],
    ["", (entry) => html`<${IconButton} icon="code" label=${t("Details")} onClick=${() => showDetails(entry)} />`],
  ];
  const show = (rows) => {
    if (!rows.length) return html`<${Empty} icon="search" title=${t("Nothing matches.")} />`;
    return html`
      <${Table} label=${t("Audit log")} columns=${columns} rows=${rows.slice(0, PAGE)} />
      <div class="buttons">
        ${starts.length > 0 && html`<button class="button" onClick=${() => setStarts(starts.slice(1))}>${t("Newer")}</button>`}
        ${rows.length > PAGE && html`<button class="button" onClick=${() => setStarts([rows[PAGE - 1].id, ...starts])}>${t("Older")}</button>`}
      </div>
    `;
  };
  return html`<${Loaded} from=${entries}>${show}<//>`;
}

/** What it was done to, or what changed. */
function objectOf({ action, tool, detail }) {
  if (action !== "user.set" || !detail.before) return tool ?? [detail.skills ?? detail.server ?? detail.file ?? detail.site ?? detail.to ?? detail.changed ?? []].flat().join(", ");
  const rights = ({ admin, groups }) => [...(admin ? [t("Admin")] : []), ...groups];
  const [before, after] = [rights(detail.before), rights(detail)];
  const only = (these, those, sign) => these.filter((each) => !those.includes(each)).map((each) => sign + each);
  return [...only(after, before, "+"), ...only(before, after, "−")].join(" ");
}

function actionName(action) {
  const names = {
    "audit.link": t("Older entries sealed"),
    "audit.prune": t("Old entries deleted"),
    backup: t("Backup made"),
    "conversation.delete": t("Conversation deleted"),
    "conversation.rename": t("Conversation renamed"),
    "conversation.stop": t("Task stopped"),
    download: t("Download"),
    install: t("Release installed"),
    reload: t("Settings reloaded"),
    restore: t("Backup restored"),
    rollback: t("Release rolled back"),
    upgrade: t("Release upgraded"),
    call: t("Call"),
    decision: t("Decision"),
    login: t("Sign-in"),
    "key.add": t("Key added"),
    "key.remove": t("Key removed"),
    "memory.set": t("Memory changed"),
    "schedule.add": t("Schedule made"),
    "schedule.pause": t("Schedule paused"),
    "schedule.remove": t("Schedule removed"),
    "schedule.resume": t("Schedule resumed"),
    "schedule.run": t("Schedule started"),
    "site-password.remove": t("Site password removed"),
    "site-password.set": t("Site password stored"),
    "skill.add": t("Skill added"),
    "skill.remove": t("Skill removed"),
    "skill.restore": t("Skill restored"),
    "tools.accept": t("Changes accepted"),
    "user.add": t("User added"),
    "user.link": t("Password link made"),
    "user.password": t("Password set"),
    "user.remove": t("User removed"),
    "user.resume": t("Access given back"),
    "user.set": t("User changed"),
    "user.suspend": t("Access taken away"),
  };
  return names[action] ?? action;
}

function showDetails(entry) {
  const tools = entry.conversation && html`<a href="#/c/${entry.conversation}">${t("Open the conversation")}</a>`;
  openDialog(html`
    <${Dialog} title=${t("Details")} wide tools=${tools}>
      <div class="preview" tabindex="0"><${Code} text=${json(entry)} language="json" /></div>
    <//>
  `);
}
