import { api, me, renewSession } from "../core/api.js";
import { prefer, preferences } from "../core/preferences.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Page } from "../shell/page.js";
import { Dialog, openForm } from "../widgets/dialog.js";
import { Choice, Field } from "../widgets/form.js";
import { Notice, toast } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Keys } from "./keys.js";
import { Memory } from "./memory.js";
import { NewPasswordFields, newPassword } from "./password.js";
import { SitePasswords } from "./site-passwords.js";
import { TodaysUsage } from "./today.js";

export function Settings() {
  const { name, display_name, source, via, bundle, version } = me.get();
  const { language, theme } = preferences.get();
  const languages = { auto: t("Automatic"), "zh-CN": "中文", en: "English" };
  const themes = { auto: t("Automatic"), light: t("Light"), dark: t("Dark") };
  // Behind a sign-on proxy the session is the company's, and with a directory the password is.
  const accountTools = via === "password" && html`
    <div class="buttons">
      ${!["ldap", "oidc"].includes(source) && html`<button class="button" onClick=${changePassword}>${t("Change password")}</button>`}
      <button class="button" onClick=${signOut}>${t("Sign out")}</button>
    </div>
  `;
  return html`
    <${Page} title=${t("Settings")}>
      <${Section} title=${t("Account")} about=${t("Signed in as {name}.", { name: display_name && display_name !== name ? `${display_name} (${name})` : name })} tools=${accountTools} />
      <${TodaysUsage} />
      <${Section} title=${t("Appearance")}>
        <div class="fields">
          <${Choice} label=${t("Language")} value=${language} options=${languages} onChange=${(value) => prefer({ language: value })} />
          <${Choice} label=${t("Theme")} value=${theme} options=${themes} onChange=${(value) => prefer({ theme: value })} />
        </div>
      <//>
      <${Memory} />
      <${SitePasswords} />
      <${Keys} />
      <p class="muted">${bundle} ${version}</p>
    <//>
  `;
}

function changePassword() {
  const title = t("Change password");
  async function action(fields) {
    await renewSession(() => api.put("password", { current: fields.current, password: newPassword(fields) }));
    return html`<${Dialog} key="changed" title=${title}><${Notice} tone="good">${t("Your password is changed.")}<//><//>`;
  }
  openForm(
    { title, action, submit: t("Save") },
    html`
      <${Field} label=${t("Current password")} name="current" type="password" autocomplete="current-password" required />
      <${NewPasswordFields} />
    `,
  );
}

/** Loads the page afresh, so that nothing of this person's stays in memory for the next. */
function signOut() {
  sessionStorage.clear();
  api.delete("session").then(() => location.assign(location.pathname), toast);
}
