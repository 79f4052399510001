import { me } from "../core/api.js";
import { route } from "../core/route.js";
import { t } from "../core/translate.js";
import { html, useEffect, useRef } from "../core/view.js";
import { Attention } from "../schedules/attention.js";
import { Icon } from "../widgets/icon.js";
import { ConversationList } from "./conversation-list.js";
import { drawerOpen } from "./page.js";

export function Sidebar() {
  const open = drawerOpen.use();
  const [place] = route.use();
  const sidebar = useRef();
  const close = () => drawerOpen.set(false);
  useEffect(() => {
    if (open) sidebar.current.focus();
  }, [open]);
  const { name, display_name, admin } = me.get();
  return html`
    <nav
      ref=${sidebar}
      class="sidebar ${open ? "open" : ""}"
      aria-label=${t("Menu")}
      tabindex="-1"
      onClick=${(event) => event.target.closest("a") && close()}
      onKeyDown=${(event) => event.key === "Escape" && close()}
    >
      <div class="brand"><img src="console/logo.svg" alt="" width="28" height="28" />Ferry</div>
      <a class="button" href="#/"><${Icon} name="plus" />${t("New conversation")}</a>
      <${ConversationList} />
      <div class="places">
        <a href="#/schedules" aria-current=${place === "schedules"}><${Icon} name="history" />${t("Schedules")}<${Attention} /></a>
        ${admin && html`<a href="#/admin" aria-current=${place === "admin"}><${Icon} name="shield" />${t("Administration")}</a>`}
        <a href="#/settings" aria-current=${place === "settings"}>
          <${Icon} name="settings" />${t("Settings")}<small>${display_name ?? name}</small>
        </a>
      </div>
    </nav>
    ${open && html`<div class="scrim" onClick=${close}></div>`}
  `;
}
