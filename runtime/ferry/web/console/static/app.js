// Chooses what the page shows: by who is signed in, then by the route.
import { Admin } from "./admin/admin.js";
import { Chat } from "./chat/chat.js";
import { me } from "./core/api.js";
import { applyPreferences, preferences } from "./core/preferences.js";
import { beat, outage } from "./core/pulse.js";
import { route } from "./core/route.js";
import { t } from "./core/translate.js";
import { html, render, useRef } from "./core/view.js";
import { Reference } from "./reference/reference.js";
import { Schedules } from "./schedules/schedules.js";
import { Settings } from "./session/settings.js";
import { Setup, SignIn } from "./session/sign-in.js";
import { Sidebar } from "./shell/sidebar.js";
import { Dialogs } from "./widgets/dialog.js";
import { Loaded, Notice, Toast } from "./widgets/notice.js";

function App() {
  preferences.use();
  const user = me.use();
  const [place, detail] = route.use();
  const session = { error: outage.use(), reload: beat };
  if (user === undefined) return html`<main class="doorway"><${Loaded} from=${session} /></main>`;
  if (place === "setup") return html`<${Setup} token=${detail} />`;
  if (user === null) return html`<${SignIn} />`;
  return html`<${Shell} key=${user.name}>${view(user, place, detail)}<//>`;
}

function view(user, place, detail) {
  if (place === "admin" && user.admin) return html`<${Admin} tab=${detail} />`;
  if (place === "schedules") return html`<${Schedules} />`;
  if (place === "settings") return html`<${Settings} />`;
  if (place === "api") return html`<${Reference} />`;
  return html`<${Chat} id=${place === "c" ? detail : undefined} />`;
}

function Shell({ children }) {
  const main = useRef();
  return html`
    <${Outage} />
    <div class="shell">
      <button class="skip button" onClick=${() => main.current.focus()}>${t("Skip to the content")}</button>
      <${Sidebar} />
      <main ref=${main} tabindex="-1">${children}</main>
    </div>
    <${Dialogs} />
    <${Toast} />
  `;
}

function Outage() {
  const error = outage.use();
  if (!error) return null;
  const reload = html`<button class="link" onClick=${() => location.reload()}>${t("Reload")}</button>`;
  const words = error.type === "offline" ? t("The connection was lost. Reconnecting…") : html`${error.message} ${reload}`;
  return html`<div class="outage"><${Notice} tone="warn">${words}<//></div>`;
}

applyPreferences();
beat();
render(html`<${App} />`, document.getElementById("app"));
