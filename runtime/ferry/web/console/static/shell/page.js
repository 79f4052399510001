import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";
import { html, useEffect } from "../core/view.js";
import { IconButton } from "../widgets/icon.js";

/** On a phone the sidebar is a drawer. */
export const drawerOpen = signal(false);

export function TitleBar({ title, children }) {
  useEffect(() => {
    document.title = `${title} · Ferry`;
    return () => (document.title = "Ferry");
  }, [title]);
  return html`
    <div class="bar">
      <span class="drawer-button"><${IconButton} icon="menu" label=${t("Open the menu")} onClick=${() => drawerOpen.set(true)} /></span>
      <h1>${title}</h1>
      ${children}
    </div>
  `;
}

export function Page({ title, tabs, children }) {
  return html`
    <div class="column">
      <${TitleBar} title=${title} />
      ${tabs}
      <div class="scroll" tabindex="0"><div class="page">${children}</div></div>
    </div>
  `;
}
