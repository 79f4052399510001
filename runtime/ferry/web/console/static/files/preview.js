import { api, query, request } from "../core/api.js";
import { fileName, number } from "../core/format.js";
import { useLoaded } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Dialog } from "../widgets/dialog.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Markdown } from "../widgets/markdown.js";
import { Notice } from "../widgets/notice.js";
import { showHistory } from "./history.js";
import { Kept } from "./kept.js";
import { hasPages, NoPreview, Pages } from "./pages.js";
import { escaped, fileAddress, fileRoute, isPicture, versionsRoute } from "./workspace.js";

const MOST_BYTES = 256 * 1024;
const MOST_ROWS = 200;

export function DownloadButton(file) {
  const label = t("Download {name}", { name: fileName(file.path) });
  return html`
    <a class="icon-button" href=${fileAddress(file)} download=${fileName(file.path)} title=${label} aria-label=${label}>
      <${Icon} name="download" />
    </a>
  `;
}

export function HistoryButton({ path }) {
  return html`<${IconButton} icon="history" label=${t("Versions of {name}", { name: fileName(path) })} onClick=${() => showHistory(path)} />`;
}

export function Preview({ file }) {
  const [broken, setBroken] = useState(false);
  const tools = html`<${HistoryButton} path=${file.path} /><${DownloadButton} ...${file} />`;
  // Fetching a picture that does not show gives the reason.
  const picture = isPicture(file.path) && !broken;
  return html`
    <${Dialog} title=${fileName(file.path)} wide tools=${tools}>
      <${Outdated} ...${file} />
      <div class="preview" tabindex="0">
        ${picture ? html`<img src=${fileAddress(file)} alt=${file.path} onError=${() => setBroken(true)} />` : html`<${hasPages(file.path) ? Pages : Document} file=${file} />`}
      </div>
    <//>
  `;
}

function Outdated({ path, version, at }) {
  const { value: versions = [] } = useLoaded(async () => (version || at ? api.get(versionsRoute(path)) : []), [path]);
  const shown = versions.find((each) => (version ? each.version === version : Date.parse(each.time) / 1000 <= at));
  if (!shown || shown.current) return null;
  return html`<${Notice} tone="warn">${t("This is an earlier version. The file has been changed or deleted since.")}<//>`;
}

/** A web page or an SVG shows as its source: nothing from the workspace runs here. */
function Document({ file }) {
  const { path } = file;
  const extension = path.split(".").pop().toLowerCase();
  const show = ({ text, cut, why }) => {
    if (why) return html`<${NoPreview} file=${file} title=${why} />`;
    if (["csv", "tsv"].includes(extension)) return html`<${Sheet} text=${text} cut=${cut} />`;
    return html`
      ${extension === "md" ? html`<${Markdown} text=${text} folder=${path.split("/").slice(0, -1)} />` : html`<${Code} text=${text} language=${extension} />`}
      ${cut && html`<p class="muted">${t("This is the start of the file. Download it for the rest.")}</p>`}
    `;
  };
  return html`<${Kept} from=${useLoaded(() => readStart(file), [path])}>${show}<//>`;
}

function Sheet({ text, cut }) {
  const { data } = window.Papa.parse(text, { skipEmptyLines: true });
  const [headings = [], ...rows] = data.slice(0, MOST_ROWS + 1);
  return html`
    <div class="markdown">
      <table>
        <thead><tr>${headings.map((cell) => html`<th align="left">${cell}</th>`)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
      </table>
    </div>
    ${(cut || data.length > MOST_ROWS + 1) &&
    html`<p class="muted">${t("These are the first {count} rows. Download the file for the rest.", { count: number(rows.length) })}</p>`}
  `;
}

async function readStart(file) {
  const reader = (await request("GET", fileRoute(file))).body.getReader();
  const chunks = [];
  for (let size = 0; size <= MOST_BYTES; ) {
    const { value, done } = await reader.read();
    if (done) break;
    chunks.push(value);
    size += value.length;
  }
  reader.cancel();
  const start = new Blob(chunks);
  const bytes = new Uint8Array(await start.slice(0, MOST_BYTES).arrayBuffer());
  const cut = start.size > MOST_BYTES;
  const text = unicode(bytes, cut);
  if (text === null ? bytes.includes(0) : text.includes("\0")) return { why: t("No preview for this kind of file") };
  if (text !== null) return { text, cut };
  // Which legacy encoding it is in, the service tells as the agent's tools do.
  const refused = (error) => (error.type === "usage" ? { why: error.message } : Promise.reject(error));
  return api.get(`texts/${escaped(file.path)}?${query({ version: file.version, at: file.at })}`).catch(refused);
}

/** Null for any other bytes. `cut` forgives half a character at the end. */
function unicode(bytes, cut) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: cut });
  } catch {
    return null;
  }
}
