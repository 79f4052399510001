// The files of the message being written. Each starts uploading at once, whether it was chosen, pasted or dropped.
import { t } from "../core/translate.js";
import { html, useEffect, useState } from "../core/view.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Notice } from "../widgets/notice.js";

/** A message goes with all its files or not at all. */
export const isReady = (text, files) => Boolean(text.trim() || files.length) && files.every(({ path }) => path);

export function Attachments({ draft }) {
  const { files } = draft.state.use();
  if (!files.length) return null;
  const chip = (file) => {
    const { id, name, path, progress, error } = file;
    return html`
      <li key=${id} class="chip ${error ? "bad" : ""}" aria-busy=${!path && !error}>
        <${Icon} name=${error ? "alert" : "file"} />
        <span>${name}</span>
        ${!path && !error && html`<progress aria-label=${t("Uploading {name}", { name })} value=${progress} />`}
        <${IconButton} icon="close" label=${t("Remove {name}", { name })} onClick=${() => draft.remove(file)} />
      </li>
    `;
  };
  return html`
    <ul class="files" aria-label=${t("Attachments")}>${files.map(chip)}</ul>
    ${files.map(({ error }) => error && html`<${Notice}>${error}<//>`)}
  `;
}

/** Cells copied from a spreadsheet come as text and as a picture of it; the text is what was meant. */
export function pastedFiles({ files, types }) {
  if (types.includes("text/html") && types.includes("text/plain")) return [];
  // Every pasted screenshot is called image.png, and would replace the last.
  const renamed = (file) => new File([file], `pasted-${Date.now()}.png`);
  return [...files].map((file) => (file.name === "image.png" ? renamed(file) : file));
}

/** Takes files dropped anywhere on the page. */
export function DropZone({ onFiles }) {
  const [over, setOver] = useState(false);
  useEffect(() => {
    function onDrag(event) {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
      if (event.type === "drop") onFiles([...event.dataTransfer.files]);
    }
    const types = ["dragover", "dragleave", "drop"];
    types.forEach((type) => addEventListener(type, onDrag));
    return () => types.forEach((type) => removeEventListener(type, onDrag));
  }, []);
  return over && html`<div class="drop-zone"><${Icon} name="upload" />${t("Drop files to attach them")}</div>`;
}
