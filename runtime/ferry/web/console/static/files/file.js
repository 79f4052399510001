// The ways a file of the workspace appears in a conversation. Each opens its preview.
// A file is {path}, with the `version` that was meant or, in a conversation from before versions, the time it was `at`.
// One that is `foreign` is in another user's workspace, and is only named.
import { fileName } from "../core/format.js";
import { html, useState } from "../core/view.js";
import { openDialog } from "../widgets/dialog.js";
import { Icon } from "../widgets/icon.js";
import { Preview } from "./preview.js";
import { fileAddress, isPicture } from "./workspace.js";

export const preview = (file) => openDialog(html`<${Preview} key=${fileAddress(file)} file=${file} />`);

export function FileLink({ file, children }) {
  return html`<button class="link" title=${file.path} onClick=${() => preview(file)}>${children}</button>`;
}

function FileChip({ file }) {
  if (file.foreign) return html`<span class="chip" title=${file.path}><${Icon} name="file" /><span>${fileName(file.path)}</span></span>`;
  return html`
    <button class="chip" title=${file.path} onClick=${() => preview(file)}>
      <${Icon} name="file" /><span>${fileName(file.path)}</span>
    </button>
  `;
}

export function Picture({ file, alt }) {
  const [missing, setMissing] = useState(false);
  if (missing || file.foreign || !isPicture(file.path)) return html`<${FileChip} file=${file} />`;
  return html`
    <button class="picture" onClick=${() => preview(file)}>
      <img src=${fileAddress(file)} alt=${alt || fileName(file.path)} onError=${() => setMissing(true)} />
    </button>
  `;
}

export function Files({ files }) {
  if (!files.length) return null;
  return html`<div class="files">${files.map((file) => html`<${Picture} key=${file.path} file=${file} />`)}</div>`;
}

/** The files of a message or of a call's result, as they were then. */
export function filesOf(event) {
  return (event?.files ?? []).map((file) => {
    const path = file.name ?? file;
    if (event.foreign) return { path, foreign: true };
    const version = file.version ?? event.versions[path];
    return version ? { path, version } : { path, at: event.at };
  });
}
