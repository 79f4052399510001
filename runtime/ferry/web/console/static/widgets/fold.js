import { html, useState } from "../core/view.js";
import { Icon } from "./icon.js";

/** A line that opens. What it holds is drawn only then, since a tool's result can be long. */
export function Fold({ summary, children }) {
  const [open, setOpen] = useState(false);
  return html`
    <details class="fold" onToggle=${(event) => setOpen(event.target.open)}>
      <summary>${summary}<span class="chevron"><${Icon} name="chevron" /></span></summary>
      ${open && html`<div class="folded">${children}</div>`}
    </details>
  `;
}
