// Who signs a user in, and what the company's directory says of them.
import { api } from "../core/api.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Dialog, openDialog } from "../widgets/dialog.js";
import { Choice, Field } from "../widgets/form.js";
import { Badge, Notice, toast } from "../widgets/notice.js";

export const inDirectory = (source) => source === "ldap" || source === "oidc";

export function sourceName(source) {
  return { local: t("Ferry's own password"), proxy: t("Sign-on proxy"), ldap: "LDAP", oidc: "OIDC" }[source];
}

export function Standing({ barred, suspended }) {
  const reasons = {
    disabled: t("Disabled in the directory"),
    gone: t("No longer in the directory"),
    groups: t("In no admitted group"),
    absent: t("Not signed in for too long"),
  };
  return (suspended || barred) && html`<${Badge} tone="warn">${suspended ? t("Suspended") : reasons[barred]}<//>`;
}

/** `ways` are the directories that the site has. */
export function SourceFields({ user, ways }) {
  const [source, setSource] = useState(user.source);
  const offered = ["local", user.source, ways.ldap && "ldap", ways.oidc !== null && "oidc"].filter(Boolean);
  return html`
    <${Choice} label=${t("Signs in with")} value=${source} options=${Object.fromEntries(offered.map((each) => [each, sourceName(each)]))} onChange=${setSource} />
    <input type="hidden" name="source" value=${source} />
    ${inDirectory(source) && html`<${Field} label=${t("Name in the directory")} name="directory_name" defaultValue=${user.directory_name ?? user.name} autocomplete="off" autocapitalize="none" required />`}
    <${Notice} tone="warn">
      ${inDirectory(source)
        ? t("Whoever has that name gets this user's conversations, files and keys. The password here and all sessions end.")
        : t("Their work and keys stay, and their sessions end. Send them a password link afterwards.")}
    <//>
  `;
}

export function SyncButton({ onChange }) {
  const title = t("Check the directory");
  function show({ checked, changed, warnings }) {
    onChange();
    openDialog(html`
      <${Dialog} title=${title}>
        <p>${t("Checked: {checked}. Changed: {changed}.", { checked, changed: changed.length })}</p>
        ${warnings.map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}
      <//>
    `);
  }
  return html`<button class="button" onClick=${() => api.post("directory/sync").then(show, toast)}>${title}</button>`;
}
