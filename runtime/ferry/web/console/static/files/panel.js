import { bytes, dateTime, fileName } from "../core/format.js";
import { useGet, useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { confirmDeletion } from "../widgets/dialog.js";
import { Fold } from "../widgets/fold.js";
import { FileButton } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Empty, Loaded, toast } from "../widgets/notice.js";
import { Panel } from "../widgets/panel.js";
import { preview } from "./file.js";
import { showHistory } from "./history.js";
import { DownloadButton, HistoryButton } from "./preview.js";
import { startUpload, Uploads } from "./uploads.js";
import { forget, isPicture, remove, workspaceVersion } from "./workspace.js";

export function WorkspacePanel({ onClose }) {
  const files = useLiveGet("files", workspaceVersion.use());
  const { value: deleted = [] } = useGet("files?deleted=true", workspaceVersion.get(), files.value?.length);
  const uploadAll = (chosen) => chosen.forEach(startUpload);
  const tools = html`
    <${FileButton} class="icon-button" title=${t("Upload files")} aria-label=${t("Upload files")} multiple onFiles=${uploadAll}>
      <${Icon} name="upload" />
    <//>
  `;
  const show = (list) =>
    list.length
      ? html`<ul class="file-list">${list.map((file) => html`<${Row} key=${file.path} ...${file} />`)}</ul>`
      : html`<${Empty} icon="folder" title=${t("No files yet")}>${t("What you attach and what Ferry makes is kept here.")}<//>`;
  return html`
    <${Panel} title=${t("Workspace")} tools=${tools} onClose=${onClose}>
      <${Uploads} />
      <${Loaded} from=${files}>${show}<//>
      ${deleted.length > 0 &&
      html`
        <div class="deleted-files">
          <${Fold} summary=${html`<${Icon} name="trash" /><span>${t("Deleted files")}</span>`}>
            <ul class="file-list">${deleted.map((file) => html`<${DeletedRow} key=${file.path} ...${file} />`)}</ul>
          <//>
        </div>
      `}
    <//>
  `;
}

function Row(file) {
  const { path } = file;
  const title = t("Delete {name}", { name: fileName(path) });
  const consequence = t("You can restore it from Deleted files for a while, unless the server’s disk is full.");
  async function action() {
    if (!(await remove(path))) toast(new Error(t("It is deleted for good: there was no room to keep a copy.")));
  }
  return html`
    <li>
      <${Summary} ...${file} onClick=${() => preview({ path })} />
      <${HistoryButton} path=${path} />
      <${DownloadButton} path=${path} />
      <${IconButton} icon="trash" label=${title} onClick=${() => confirmDeletion({ title, consequence, action })} />
    </li>
  `;
}

function DeletedRow(file) {
  const { path } = file;
  const title = t("Delete {name} for good", { name: fileName(path) });
  const action = () => forget(path);
  return html`
    <li>
      <${Summary} ...${file} onClick=${() => showHistory(path)} />
      <${HistoryButton} path=${path} />
      <${IconButton} icon="trash" label=${title} onClick=${() => confirmDeletion({ title, consequence: t("This cannot be undone."), action })} />
    </li>
  `;
}

function Summary({ path, size, modified, onClick }) {
  return html`
    <button class="file" title=${path} onClick=${onClick}>
      <${Icon} name=${isPicture(path) ? "image" : "file"} />
      <span><strong>${path}</strong><small>${bytes(size)} · ${dateTime(modified)}</small></span>
    </button>
  `;
}
