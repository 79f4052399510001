// Making a schedule: the form, and then what it would do, to confirm.
import { isKnown, labelOf } from "../chat/tool-labels.js";
import { api } from "../core/api.js";
import { listChanged } from "../core/pulse.js";
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { closeDialog, Dialog, openDialog } from "../widgets/dialog.js";
import { Choice, Field, Form } from "../widgets/form.js";
import { ScheduleFacts } from "./facts.js";
import { cronOf, dayName } from "./timetable.js";

const BLANK = { text: "", repeat: "weekly", weekday: "1", day: "1", time: "09:00", cron: "", sites: "", allow: [] };

export const openNewSchedule = () => openDialog(html`<${NewSchedule} />`);

function NewSchedule() {
  const [form, setForm] = useState(BLANK);
  const [draft, setDraft] = useState(null);
  const wish = () => ({ cron: cronOf(form), text: form.text, allow: form.allow, sites: form.sites.split(/[\s,，;；]+/).filter(Boolean) });
  const review = async () => setDraft(await api.post("schedule-drafts", wish()));
  const save = () => api.post("schedules", wish()).then(listChanged).then(closeDialog);
  // The second click of a double click on Review must not confirm what has just appeared under the pointer.
  const single = (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault();
  const button = (label, onClick) => html`<button type="button" class="button" onClick=${onClick}>${label}</button>`;
  return html`
    <${Dialog} title=${t("New schedule")}>
      ${draft
        ? html`<div onClick=${single}><${Form} key="review" action=${save} submit=${t("Make the schedule")} cancel=${button(t("Back"), () => setDraft(null))}><${ScheduleFacts} schedule=${draft} /><//></div>`
        : html`<${Form} key="fields" action=${review} submit=${t("Review")} cancel=${button(t("Cancel"), closeDialog)}><${Fields} form=${form} change=${(changes) => setForm((now) => ({ ...now, ...changes }))} /><//>`}
    <//>
  `;
}

function Fields({ form, change }) {
  const tools = useGet("tools").value ?? [];
  const typed = (name) => ({ name, value: form[name], onInput: ({ target }) => change({ [name]: target.value }) });
  const chosen = (name) => ({ value: form[name], onChange: (value) => change({ [name]: value }) });
  const repeats = { daily: t("Every day"), weekdays: t("Monday to Friday"), weekly: t("Every week"), monthly: t("Every month"), cron: t("A cron expression") };
  const weekdays = Object.fromEntries([1, 2, 3, 4, 5, 6, 7].map((day) => [day, dayName(day)]));
  // Not every month has a later day.
  const days = { ...Object.fromEntries(Array.from({ length: 28 }, (_, index) => [index + 1, index + 1])), L: t("The last") };
  const asking = tools.filter(({ permission, changed }) => ["ask", "guard"].includes(permission) && !changed);
  const inBrowser = ({ name }) => name.includes("__browser_");
  const tick = ({ name, description }) => {
    const onChange = ({ target }) => change({ allow: target.checked ? [...form.allow, name] : form.allow.filter((each) => each !== name) });
    return html`<label class="tick" title=${isKnown(name) ? null : description}><input type="checkbox" checked=${form.allow.includes(name)} onChange=${onChange} /><span>${labelOf(name)} <code class="muted">${name}</code></span></label>`;
  };
  const others = asking.filter((tool) => !inBrowser(tool));
  return html`
    <${Field} as="textarea" rows="3" label=${t("What to do")} hint=${t("What one run is to do, with the files and addresses that it needs.")} required ...${typed("text")} />
    <div class="fields">
      <${Choice} label=${t("Repeat")} options=${repeats} ...${chosen("repeat")} />
      ${form.repeat === "weekly" && html`<${Choice} label=${t("Day")} options=${weekdays} ...${chosen("weekday")} />`}
      ${form.repeat === "monthly" && html`<${Choice} label=${t("Day")} options=${days} ...${chosen("day")} />`}
      ${form.repeat === "cron"
        ? html`<${Field} key="cron" label="cron" placeholder="0 9 * * MON" required ...${typed("cron")} />`
        : html`<${Field} key="time" label=${t("Time")} type="time" required ...${typed("time")} />`}
    </div>
    ${asking.some(inBrowser) && html`<${Field} label=${t("Sites where its browser may act")} placeholder="https://oa.corp.example" ...${typed("sites")} />`}
    ${others.length > 0 && html`<fieldset class="ticks"><legend>${t("Tools that it may use without asking")}</legend>${others.map(tick)}</fieldset>`}
  `;
}
