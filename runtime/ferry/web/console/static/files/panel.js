import { bytes, dateTime, fileName } from "../core/format.js";
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { confirmDeletion } from "../widgets/dialog.js";
import { FileButton } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Empty, Loaded, toast } from "../widgets/notice.js";
import { Panel } from "../widgets/panel.js";
import { preview } from "./file.js";
import { DownloadButton } from "./preview.js";
import { isPicture, remove, upload, workspaceVersion } from "./workspace.js";

export function WorkspacePanel({ onClose }) {
  const files = useGet("files", workspaceVersion.use());
  const uploadAll = (chosen) => chosen.forEach((file) => upload(file).catch(toast));
  const tools = html`
    <${FileButton} class="icon-button" title=${t("Upload files")} aria-label=${t("Upload files")} multiple onFiles=${uploadAll}>
      <${Icon} name="upload" />
    <//>
  `;
  const show = (list) =>
    list.length
      ? html`<ul class="file-list">${list.map((file) => html`<${Row} key=${file.path} ...${file} />`)}</ul>`
      : html`<${Empty} icon="folder" title=${t("No files yet")}>${t("What you attach and what Ferry makes is kept here.")}<//>`;
  return html`<${Panel} title=${t("Workspace")} tools=${tools} onClose=${onClose}><${Loaded} from=${files}>${show}<//><//>`;
}

function Row({ path, size, modified }) {
  const title = t("Delete {name}", { name: fileName(path) });
  const onDelete = () => confirmDeletion({ title, consequence: t("This cannot be undone."), action: () => remove(path) });
  return html`
    <li>
      <button class="file" title=${path} onClick=${() => preview(path)}>
        <${Icon} name=${isPicture(path) ? "image" : "file"} />
        <span><strong>${path}</strong><small>${bytes(size)} · ${dateTime(modified)}</small></span>
      </button>
      <${DownloadButton} path=${path} />
      <${IconButton} icon="trash" label=${title} onClick=${onDelete} />
    </li>
  `;
}
