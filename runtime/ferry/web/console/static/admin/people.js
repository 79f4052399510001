import { api, me, url } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useGet, useLiveGet } from "../core/requests.js";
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
import { inDirectory, SourceFields, sourceName, Standing, SyncButton } from "./sources.js";

const BUILT_IN_ADMIN = "admin";
// In Active Directory one person is often in dozens.
const GROUPS_SHOWN = 5;

export function People() {
  const users = useLiveGet("users");
  const ways = useGet("sign-in").value ?? { ldap: false, oidc: null };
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
    [t("User"), (user) => html`<${Who} ...${user} />`],
    [t("Groups"), ({ groups }) => groups.slice(0, GROUPS_SHOWN).join(", ") + (groups.length > GROUPS_SHOWN ? ", …" : "") || "–"],
    [t("Password"), (user) => (user.has_password ? t("Set") : user.source === "local" ? t("Not set") : sourceName(user.source))],
    [t("Created"), (user) => dateTime(user.created)],
    ["", (user) => html`<${Actions} key=${user.name} user=${user} ways=${ways} onChange=${users.reload} />`],
  ];
  const tools = html`
    <div class="buttons">
      ${ways.ldap && html`<${SyncButton} onChange=${users.reload} />`}
      <button class="button" onClick=${onCreate}><${Icon} name="plus" />${t("New user")}</button>
    </div>
  `;
  return html`
    <${Section} title=${t("Users")} about=${t("Each has their own conversations and workspace.")} tools=${tools}>
      <${Loaded} from=${users}>${(rows) => html`<${Table} label=${t("Users")} columns=${columns} rows=${rows} />`}<//>
    <//>
    <${Keys} key=${users.value?.length} everyone />
  `;
}

function Who({ name, admin, display_name, directory_name, barred, suspended }) {
  const others = [...new Set([display_name, directory_name])].filter((each) => each && each !== name);
  return html`
    <strong>${name}</strong> ${admin && html`<${Badge}>${t("Admin")}<//>`} <${Standing} barred=${barred} suspended=${suspended} />
    ${others.length > 0 && html`<p class="muted">${others.join(" · ")}</p>`}
  `;
}

function Actions({ user, ways, onChange }) {
  const { name } = user;
  const path = url`users/${name}`;
  const [editing, deleting] = [t("Edit {name}", { name }), t("Delete {name}", { name })];
  const edit = () =>
    openForm(
      { title: editing, submit: t("Save"), action: (fields) => api.patch(path, changesTo(user, fields)).then(onChange) },
      html`<${RightsFields} ...${user} />`,
    );
  const handing = t("Change how {name} signs in", { name });
  const canHandOver = name !== BUILT_IN_ADMIN && (ways.ldap || ways.oidc !== null || inDirectory(user.source));
  const handOver = () =>
    openForm(
      { title: handing, submit: t("Save"), action: (fields) => api.put(`${path}/source`, fields).then(onChange) },
      html`<${SourceFields} user=${user} ways=${ways} />`,
    );
  const makeLink = () => api.post(`${path}/link`).then(({ link }) => openDialog(linkDialog(name, link)), toast);
  const remove = () =>
    confirmDeletion({
      title: deleting,
      consequence: t("Their keys, conversations and files go with them. This cannot be undone."),
      action: () => api.delete(path).then(onChange),
    });
  return html`
    ${!inDirectory(user.source) && html`<${IconButton} icon="key" label=${t("Password link for {name}", { name })} onClick=${makeLink} />`}
    ${canHandOver && html`<${IconButton} icon="shield" label=${handing} onClick=${handOver} />`}
    <${IconButton} icon="edit" label=${editing} onClick=${edit} />
    ${name !== me.get().name && name !== BUILT_IN_ADMIN && html`<${IconButton} icon="trash" label=${deleting} onClick=${remove} />`}
  `;
}

function RightsFields({ name, admin = false, groups = [], suspended = false, from_directory: fixed = [] }) {
  const [ticked, setTicked] = useState(admin);
  return html`
    ${fixed.includes("groups")
      ? html`<p>${t("Groups, from the directory: {groups}", { groups: groups.join(", ") || "–" })}</p>`
      : html`<${GroupFields} groups=${groups} />`}
    <label class="tick"><input type="checkbox" name="admin" defaultChecked=${admin} disabled=${fixed.includes("admin")} onChange=${({ target }) => setTicked(target.checked)} />${fixed.includes("admin") ? t("Admin, as the directory's groups decide") : t("Admin")}</label>
    ${name && name !== BUILT_IN_ADMIN && name !== me.get().name && html`<label class="tick"><input type="checkbox" name="suspended" defaultChecked=${suspended} />${t("Suspended: no access, and nothing is deleted")}</label>`}
    ${name === me.get().name && !ticked && html`<${Notice} tone="warn">${t("This is your own account. You will lose these pages at once, and only another admin can give them back.")}<//>`}
  `;
}

/** Only what the form changed: someone else may have changed the rest since it was opened. */
function changesTo({ admin, groups, suspended, from_directory: fixed }, fields) {
  const chosen = fixed.includes("groups") ? groups : chosenGroups(fields);
  return {
    admin: fixed.includes("admin") || Boolean(fields.admin) === admin ? undefined : !admin,
    suspended: Boolean(fields.suspended) === suspended ? undefined : !suspended,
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
