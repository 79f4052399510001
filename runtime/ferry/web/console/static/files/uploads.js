// The uploads that were started in the workspace's panel. They go on when it closes, and a refusal stays until dismissed.
import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { IconButton } from "../widgets/icon.js";
import { Notice } from "../widgets/notice.js";
import { upload } from "./upload.js";

const uploads = signal([]);
const drop = (file) => uploads.set(uploads.get().filter((each) => each.file !== file));
const change = (file, changes) => uploads.set(uploads.get().map((each) => (each.file === file ? { ...each, ...changes } : each)));

export function startUpload(file) {
  const { done, cancel } = upload(file, (progress) => change(file, { progress }));
  uploads.set([...uploads.get().filter((each) => !each.error || each.file.name !== file.name), { file, progress: 0, cancel }]);
  done.then(
    () => drop(file),
    (error) => change(file, { error }),
  );
}

export function Uploads() {
  const row = ({ file, progress, error, cancel }) => html`
    <li>
      ${error
        ? html`<${Notice}>${error.message}<//><${IconButton} icon="close" label=${t("Dismiss")} onClick=${() => drop(file)} />`
        : html`
            <span>${file.name}</span>
            <progress aria-label=${t("Uploading {name}", { name: file.name })} value=${progress} />
            <${IconButton} icon="close" label=${t("Cancel the upload of {name}", { name: file.name })} onClick=${cancel} />
          `}
    </li>
  `;
  const list = uploads.use();
  return list.length > 0 && html`<ul class="uploads">${list.map(row)}</ul>`;
}
