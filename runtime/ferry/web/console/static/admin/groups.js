// Groups: choosing a user's, and showing which of them something is for.
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Field } from "../widgets/form.js";
import { Badge, Failure, Notice } from "../widgets/notice.js";

const FIELD = "group:";
const split = (typed) => typed.split(/[,，、;；]/).map((group) => group.trim()).filter(Boolean);

export function LimitedTo({ groups }) {
  return groups?.length > 0 && html`<${Badge} tone="warn">${t("Only for {groups}", { groups: groups.join(", ") })}<//>`;
}

export function GroupFields({ groups }) {
  const known = useGet("groups");
  const [typed, setTyped] = useState("");
  const given = new Map([...groups.map((name) => [name, []]), ...(known.value ?? []).map((group) => [group.name, group.given])]);
  const useful = [...given].filter(([, tables]) => tables.length).map(([name]) => name.toLowerCase());
  const idle = known.value ? split(typed).filter((name) => !useful.includes(name.toLowerCase())) : [];
  const tick = ([name, tables]) => html`
    <label class="tick" key=${name}>
      <input type="checkbox" name="${FIELD}${name}" defaultChecked=${groups.includes(name)} />
      <span>${name} <small class="muted">${known.value && (tables.join(", ") || t("gives nothing"))}</small></span>
    </label>
  `;
  return html`
    <${Failure} error=${known.error} retry=${known.reload} />
    ${given.size > 0 && html`<fieldset class="ticks"><legend>${t("Groups")}</legend>${[...given].map(tick)}</fieldset>`}
    <${Field} label=${t("New groups")} hint=${t("Separate them with commas.")} name="others" autocomplete="off" autocapitalize="none" onInput=${({ target }) => setTyped(target.value)} />
    ${idle.length > 0 && html`<${Notice} tone="warn">${t("The settings give nothing to {groups} yet.", { groups: idle.join(", ") })}<//>`}
  `;
}

/** From the fields of a form that has `GroupFields`. */
export function chosenGroups(fields) {
  const ticked = Object.keys(fields).filter((name) => name.startsWith(FIELD));
  return [...ticked.map((name) => name.slice(FIELD.length)), ...split(fields.others)];
}
