// The ways a file of the workspace appears in a conversation. Each opens its preview.
import { fileName } from "../core/format.js";
import { html, useState } from "../core/view.js";
import { openDialog } from "../widgets/dialog.js";
import { Icon } from "../widgets/icon.js";
import { Preview } from "./preview.js";
import { fileAddress, isPicture } from "./workspace.js";

export const preview = (path) => openDialog(html`<${Preview} key=${path} path=${path} />`);

export function FileLink({ path, children }) {
  return html`<button class="link" title=${path} onClick=${() => preview(path)}>${children}</button>`;
}

function FileChip({ path }) {
  return html`
    <button class="chip" title=${path} onClick=${() => preview(path)}>
      <${Icon} name="file" /><span>${fileName(path)}</span>
    </button>
  `;
}

export function Picture({ path, alt }) {
  const [missing, setMissing] = useState(false);
  if (missing || !isPicture(path)) return html`<${FileChip} path=${path} />`;
  return html`
    <button class="picture" onClick=${() => preview(path)}>
      <img src=${fileAddress(path)} alt=${alt || fileName(path)} onError=${() => setMissing(true)} />
    </button>
  `;
}

export function Files({ paths }) {
  if (!paths?.length) return null;
  return html`<div class="files">${paths.map((path) => html`<${Picture} key=${path} path=${path} />`)}</div>`;
}
