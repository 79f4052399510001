import { api, url } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { SecretDialog } from "../widgets/copy.js";
import { confirmDeletion, openForm } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Badge, Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";

/** One's own API keys, or for an admin `everyone`'s. */
export function Keys({ everyone = false }) {
  const keys = useLiveGet(everyone ? "keys?all=true" : "keys");

  async function create({ user, label, days, gateway }) {
    const expires = days ? Date.now() / 1000 + days * 86_400 : null;
    const { key } = await api.post("keys", { user, label, expires, gateway_only: Boolean(gateway) });
    keys.reload();
    return html`<${SecretDialog} title=${t("Your new key")} secret=${key}>${t("Copy it now. It is not shown again.")}<//>`;
  }
  const onCreate = () =>
    openForm(
      { title: t("New key"), submit: t("Create"), action: create },
      html`
        ${everyone && html`<${Field} label=${t("User name")} name="user" autocapitalize="none" required />`}
        <${Field} label=${t("Label")} hint=${t("What will use this key?")} name="label" autocomplete="off" />
        <${Field} as="select" label=${t("Expires")} name="days">
          <option value="">${t("Does not expire")}</option>
          ${[7, 30, 90, 365].map((days) => html`<option value=${days}>${t("In {days} days", { days })}</option>`)}
        <//>
        <label class="tick"><input type="checkbox" name="gateway" />${t("Models only: no agent, tools or files")}</label>
      `,
    );

  function DeleteButton({ id, label }) {
    const title = t("Delete {name}", { name: label || id });
    const action = () => api.delete(url`keys/${id}`).then(keys.reload);
    const onClick = () => confirmDeletion({ title, action, consequence: t("Programs that use this key will be refused.") });
    return html`<${IconButton} icon="trash" label=${title} onClick=${onClick} />`;
  }

  const columns = [
    [t("Label"), (key) => html`<strong>${key.label || key.id}</strong> ${key.gateway_only && html`<${Badge}>${t("Models only")}<//>`}`],
    ...(everyone ? [[t("User"), (key) => html`<p class="name">${key.user}</p>`]] : []),
    [t("Created"), (key) => dateTime(key.created)],
    [t("Last used"), (key) => (key.last_used ? dateTime(key.last_used) : t("Never"))],
    [t("Expires"), expiry],
    ["", DeleteButton],
  ];
  const show = (rows) =>
    rows.length
      ? html`<${Table} label=${t("API keys")} columns=${columns} rows=${rows} />`
      : html`<${Empty} icon="key" title=${t("No keys yet")} />`;
  return html`
    <${Section}
      title=${t("API keys")}
      about=${html`${t("A key lets a program act as its user.")} <a href="#/api">${t("API reference")}</a>`}
      tools=${html`<button class="button" onClick=${onCreate}><${Icon} name="plus" />${t("New key")}</button>`}
    >
      <${Loaded} from=${keys}>${show}<//>
    <//>
  `;
}

function expiry({ expires }) {
  if (!expires) return t("Does not expire");
  return expires * 1000 > Date.now() ? dateTime(expires) : html`<${Badge} tone="warn">${t("Key expired")}<//>`;
}
