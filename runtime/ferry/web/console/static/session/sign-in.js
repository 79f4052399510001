// The two pages that need no session: signing in, and choosing a password from a one-time link.
import { api, me } from "../core/api.js";
import { language, prefer } from "../core/preferences.js";
import { useGet, useLoaded } from "../core/requests.js";
import { go } from "../core/route.js";
import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef } from "../core/view.js";
import { Field, Form } from "../widgets/form.js";
import { Failure, Loaded, Notice } from "../widgets/notice.js";
import { NewPasswordFields, newPassword } from "./password.js";
import { leaveForProvider, returnFromProvider } from "./provider.js";

export function SignIn() {
  const arrival = useLoaded(returnFromProvider, []);
  const ways = useGet("sign-in");
  const signIn = async (fields) => me.set(await api.post("session", fields));
  if ([arrival, ways].some(({ value, error }) => value === undefined && !error)) {
    return html`<main class="doorway"><${Loaded} from=${{}} /></main>`;
  }
  const { ldap = false, oidc = null } = ways.value ?? {};
  const hint = ldap ? t("Use the name and password of your company account.") : t("Forgot your password? Ask an admin for a new link.");
  const form = html`
    <${Form} action=${signIn} submit=${t("Sign in")}>
      <${Field} label=${t("User name")} name="name" autocomplete="username" autocapitalize="none" required />
      <${Field} label=${t("Password")} name="password" type="password" autocomplete="current-password" required />
    <//>
  `;
  if (oidc === null) return html`<${Doorway} title=${t("Sign in to Ferry")} hint=${hint}>${form}<//>`;
  return html`
    <${Doorway} title=${t("Sign in to Ferry")}>
      <${Failure} error=${arrival.error} />
      <${Form} action=${leaveForProvider} submit=${oidc ? t("Sign in with {provider}", { provider: oidc }) : t("Sign in with your company account")} />
      <details>
        <summary>${t("Sign in with a password")}</summary>
        ${form}
      </details>
    <//>
  `;
}

export function Setup({ token }) {
  const account = useLoaded(() => api.post("setup/account", { token }), [token, language()]);
  async function setUp(fields) {
    me.set(await api.post("setup", { token, password: newPassword(fields) }));
    go("#/", { replace: true });
  }
  const name = account.value?.name;
  const other = me.get() && me.get().name !== name && me.get().name;
  const form = () => html`
    ${other && html`<${Notice} tone="warn">${t("This browser is signed in as {other}, who will be signed out.", { other })}<//>`}
    <${Form} action=${setUp} submit=${t("Save and sign in")}>
      <${Field} label=${t("User name")} value=${name} autocomplete="username" readonly />
      <${NewPasswordFields} />
    <//>
  `;
  return html`
    <${Doorway} key=${name} title=${t("Choose your password")} hint=${html`<a href="#/">${t("I already have a password")}</a>`}>
      ${account.error?.type === "forbidden" ? html`<${Failure} error=${account.error} />` : html`<${Loaded} from=${account}>${form}<//>`}
    <//>
  `;
}

function Doorway({ title, hint, children }) {
  const page = useRef();
  // Before the first paint: any later, it could take the focus from a field that is being filled.
  useLayoutEffect(() => page.current.querySelector("input:not([readonly])")?.focus(), []);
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
