import { api } from "../core/api.js";
import { number } from "../core/format.js";
import { useAction, useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Icon } from "../widgets/icon.js";
import { Empty, Failure, Loaded, Notice } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";

const MOST_LISTED = 200;

export function Folders() {
  const indexes = useLiveGet("index");
  const look = useAction(() => api.post("index").finally(indexes.reload));
  const tools = indexes.value?.length > 0 &&
    html`<button class="button" disabled=${look.busy} onClick=${look.run}><${Icon} name="search" />${t("Look for changes now")}</button>`;
  const show = (list) =>
    list.length ? list.map((folder) => html`<${Folder} key=${folder.name} ...${folder} />`) : html`<${Empty} icon="folder" title=${t("No folder is indexed")} />`;
  return html`
    <${Section} title=${t("Folders")} about=${t("Those with index = true in site.toml. Their changes are followed in the background.")} tools=${tools}>
      <${Failure} error=${look.error} />
      <${Loaded} from=${indexes}>${show}<//>
    <//>
  `;
}

function Folder({ name, state, detail, files, files_left, passages, passages_left, problems }) {
  const label = {
    scanning: t("Looking for changes…"),
    reading: t("Reading files…"),
    embedding: t("Searchable by words. Adding search by meaning…"),
    ready: t("Up to date"),
    missing: t("The folder is empty or not mounted. Its index is kept."),
    failed: t("Indexing has failed."),
  }[state];
  const [left, total] = { reading: [files_left, files], embedding: [passages_left, passages] }[state] ?? [];
  const columns = [
    [t("File"), ({ file }) => html`<p class="detail">${file.replace(`/folders/${name}/`, "")}</p>`],
    [t("Outcome"), ({ partly }) => (partly ? t("Read, with a note") : t("Not read"))],
    [t("Details"), ({ file, why }) => html`<p class="detail">${why.replace(file, file.split("/").pop())}</p>`],
  ];
  return html`
    <div class="card folder-index">
      <header><h3>${name}</h3><small>${t("{files} files, {passages} passages", { files: number(files), passages: number(passages) })}</small></header>
      ${["missing", "failed"].includes(state) ? html`<${Notice}>${label} ${state === "failed" && detail}<//>` : html`<p role="status">${label}</p>`}
      ${total > 0 && html`<p><progress aria-label=${label} value=${total - left} max=${total} /> <small>${number(total - left)} / ${number(total)}</small></p>`}
      ${problems.length > 0 && html`<${Table} label=${name} columns=${columns} rows=${problems.slice(0, MOST_LISTED)} />`}
      ${problems.length > MOST_LISTED && html`<p class="muted">${t("ferry index lists all {count}.", { count: number(problems.length) })}</p>`}
    </div>
  `;
}
