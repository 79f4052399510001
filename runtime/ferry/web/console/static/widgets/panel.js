import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef } from "../core/view.js";
import { IconButton } from "./icon.js";

/** The column beside a conversation; on a phone it takes the conversation's place. */
export function Panel({ title, tools, onClose, children }) {
  const panel = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current.focus();
    return () => setTimeout(() => document.activeElement === document.body && opener.focus());
  }, []);
  return html`
    <section ref=${panel} class="panel" aria-label=${title} tabindex="-1" onKeyDown=${(event) => event.key === "Escape" && onClose()}>
      <div class="bar">
        <h2>${title}</h2>
        ${tools}
        <${IconButton} icon="close" label=${t("Close")} onClick=${onClose} />
      </div>
      <div class="panel-body" tabindex="0">${children}</div>
    </section>
  `;
}
