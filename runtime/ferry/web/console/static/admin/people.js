import { api, me, url } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Keys } from "../session/keys.js";
import { SecretDialog } from "../widgets/copy.js";
import { confirmDeletion, openDialog, openForm } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Badge, Loaded, Notice, toast } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";
import { chosenGroups, GroupFields } from "./groups.js";

const BUILT_IN_ADMIN = "admin";

export function People() {
  const users = useLiveGet("users");
  async function create(fields) {
    const { name, link } = await api.post("users", { name: fields.name.trim(), admin: Boolean(fields.admin), groups: chosenGroups(fields) });
    users.reload();
    return linkDialog(name, link);
  }
  const onCreate = () =>
    openForm(
      { title: t("New user"), submit: t("Create"), action: create },
      html`<${Field} label=${t("User name")} name="name" autocomplete="off" autocapitalize="none" required /><${RightsFields} />`,
    );
  const columns = [
    [t("User"), (user) => html`<strong>${user.name}</strong> ${user.admin && html`<${Badge}>${t("Admin")}<//>`}`],
    [t("Groups"), (user) => user.groups.join(", ") || "–"],
    [t("Password"), (user) => (user.has_password ? t("Set") : t("Not set"))],
    [t("Created"), (user) => dateTime(user.created)],
    ["", (user) => html`<${Actions} key=${user.name} user=${user} onChange=${users.reload} />`],
  ];
  const tools = html`<button class="button" onClick=${onCreate}><${Icon} name="plus" />${t("New user")}</button>`;
  return html`
    <${Section} title=${t("Users")} about=${t("Each has their own conversations and workspace.")} tools=${tools}>
      <${Loaded} from=${users}>${(rows) => html`<${Table} label=${t("Users")} columns=${columns} rows=${rows} />`}<//>
    <//>
    <${Keys} key=${users.value?.length} everyone />
  `;
}

function Actions({ user, onChange }) {
  const { name } = user;
  const path = url`users/${name}`;
  const [editing, deleting] = [t("Edit {name}", { name }), t("Delete {name}", { name })];
  const edit = () =>
    openForm(
      { title: editing, submit: t("Save"), action: (fields) => api.patch(path, changesTo(user, fields)).then(onChange) },
      html`<${RightsFields} ...${user} />`,
    );
  const makeLink = () => api.post(`${path}/link`).then(({ link }) => openDialog(linkDialog(name, link)), toast);
  const remove = () =>
    confirmDeletion({
      title: deleting,
      consequence: t("Their keys, conversations and files go with them. This cannot be undone."),
      action: () => api.delete(path).then(onChange),
    });
  return html`
    <${IconButton} icon="key" label=${t("Password link for {name}", { name })} onClick=${makeLink} />
    <${IconButton} icon="edit" label=${editing} onClick=${edit} />
    ${name !== me.get().name && name !== BUILT_IN_ADMIN && html`<${IconButton} icon="trash" label=${deleting} onClick=${remove} />`}
  `;
}

function RightsFields({ name, admin = false, groups = [] }) {
  const [ticked, setTicked] = useState(admin);
  return html`
    <${GroupFields} groups=${groups} />
    <label class="tick"><input type="checkbox" name="admin" defaultChecked=${admin} onChange=${({ target }) => setTicked(target.checked)} />${t("Admin")}</label>
    ${name === me.get().name && !ticked && html`<${Notice} tone="warn">${t("This is your own account. You will lose these pages at once, and only another admin can give them back.")}<//>`}
  `;
}

/** Only what the form changed: someone else may have changed the rest since it was opened. */
function changesTo({ admin, groups }, fields) {
  const chosen = chosenGroups(fields);
  return {
    admin: Boolean(fields.admin) === admin ? undefined : !admin,
    join: chosen.filter((group) => !groups.includes(group)),
    leave: groups.filter((group) => !chosen.includes(group)),
  };
}

function linkDialog(name, link) {
  return html`
    <${SecretDialog} title=${t("Password link for {name}", { name })} secret=${link}>
      ${t("Send this link to {name}. It works once, to choose a password.", { name })}
    <//>
  `;
}
