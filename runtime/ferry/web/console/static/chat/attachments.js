// The files of the message being written. Each starts uploading at once, whether it was chosen, pasted or dropped.
import { t } from "../core/translate.js";
import { html, useEffect, useState } from "../core/view.js";
import { upload } from "../files/workspace.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Spinner, toast } from "../widgets/notice.js";

export function useAttachments() {
  const [list, setList] = useState([]);
  const remove = (file) => setList((old) => old.filter((each) => each.file !== file));
  async function add(file) {
    setList((old) => [...old.filter((each) => each.file.name !== file.name), { file }]);
    try {
      const { path } = await upload(file);
      setList((old) => old.map((each) => (each.file === file ? { file, path } : each)));
    } catch (error) {
      remove(file);
      toast(error);
    }
  }
  return { list, remove, add: (files) => files.forEach(add), clear: () => setList([]) };
}

export function Attachments({ list, remove }) {
  if (!list.length) return null;
  const chip = ({ file, path }) => html`
    <li class="chip" aria-busy=${!path}>
      ${path ? html`<${Icon} name="file" />` : html`<${Spinner} />`}
      <span>${file.name}</span>
      <${IconButton} icon="close" label=${t("Remove {name}", { name: file.name })} onClick=${() => remove(file)} />
    </li>
  `;
  return html`<ul class="files" aria-label=${t("Attachments")}>${list.map(chip)}</ul>`;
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
