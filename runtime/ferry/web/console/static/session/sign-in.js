// The two pages that need no session: signing in, and choosing a password from a one-time link.
import { api, ApiError, me } from "../core/api.js";
import { language, prefer } from "../core/preferences.js";
import { go } from "../core/route.js";
import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef } from "../core/view.js";
import { Field, Form } from "../widgets/form.js";
import { NewPasswordFields, newPassword } from "./password.js";

export function SignIn() {
  async function signIn(fields) {
    const reasons = {
      unauthorized: t("That name and password do not match."),
      slow_down: t("Too many failed attempts. Wait a little and try again."),
    };
    me.set(await api.post("session", fields).catch(rephrase(reasons)));
  }
  return html`
    <${Doorway} title=${t("Sign in to Ferry")} hint=${t("Forgot your password? Ask an admin for a new link.")}>
      <${Form} action=${signIn} submit=${t("Sign in")}>
        <${Field} label=${t("User name")} name="name" autocomplete="username" autocapitalize="none" required />
        <${Field} label=${t("Password")} name="password" type="password" autocomplete="current-password" required />
      <//>
    <//>
  `;
}

export function Setup({ token }) {
  async function setUp(fields) {
    const spent = t("This link has been used or has expired. Ask an admin for a new one.");
    const body = { token, password: newPassword(fields) };
    me.set(await api.post("setup", body).catch(rephrase({ forbidden: spent })));
    go("#/", { replace: true });
  }
  return html`
    <${Doorway} title=${t("Choose your password")} hint=${html`<a href="#/">${t("I already have a password")}</a>`}>
      <${Form} action=${setUp} submit=${t("Save and sign in")}><${NewPasswordFields} /><//>
    <//>
  `;
}

/** The service words its errors in English. These are common enough to deserve the reader's language. */
function rephrase(reasons) {
  return (error) => {
    throw new ApiError(error.type, reasons[error.type] ?? error.message);
  };
}

function Doorway({ title, hint, children }) {
  const page = useRef();
  // Before the first paint: any later, it could take the focus from a field that is being filled.
  useLayoutEffect(() => page.current.querySelector("input").focus(), []);
  const [other, name] = language() === "en" ? ["zh-CN", "中文"] : ["en", "English"];
  return html`
    <main class="doorway" ref=${page}>
      <div>
        <img src="console/logo.svg" alt="" width="52" height="52" />
        <h1>${title}</h1>
        ${children}
        <p class="muted">${hint}</p>
        <button class="link" lang=${other} onClick=${() => prefer({ language: other })}>${name}</button>
      </div>
    </main>
  `;
}
