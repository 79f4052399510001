import { request } from "../core/api.js";
import { fileName, number } from "../core/format.js";
import { useLoaded } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Dialog } from "../widgets/dialog.js";
import { Icon } from "../widgets/icon.js";
import { Markdown } from "../widgets/markdown.js";
import { Empty, Loaded } from "../widgets/notice.js";
import { fileAddress, fileRoute, isPicture } from "./workspace.js";

const MOST_BYTES = 256 * 1024;
const MOST_ROWS = 200;

export function DownloadButton({ path }) {
  const label = t("Download {name}", { name: fileName(path) });
  return html`
    <a class="icon-button" href=${fileAddress(path)} download=${fileName(path)} title=${label} aria-label=${label}>
      <${Icon} name="download" />
    </a>
  `;
}

export function Preview({ path }) {
  return html`
    <${Dialog} title=${fileName(path)} wide tools=${html`<${DownloadButton} path=${path} />`}>
      <div class="preview" tabindex="0">
        ${isPicture(path) ? html`<img src=${fileAddress(path)} alt=${path} />` : html`<${Document} path=${path} />`}
      </div>
    <//>
  `;
}

/** A web page or an SVG shows as its source: nothing from the workspace runs here. */
function Document({ path }) {
  const extension = path.split(".").pop().toLowerCase();
  const show = ({ text, cut }) => {
    if (text === null) {
      return html`
        <${Empty} icon="file" title=${t("No preview for this kind of file")}>
          <a class="button primary" href=${fileAddress(path)} download=${fileName(path)}>${t("Download")}</a>
        <//>
      `;
    }
    if (["csv", "tsv"].includes(extension)) return html`<${Sheet} text=${text} cut=${cut} />`;
    return html`
      ${extension === "md" ? html`<${Markdown} text=${text} />` : html`<${Code} text=${text} language=${extension} />`}
      ${cut && html`<p class="muted">${t("This is the start of the file. Download it for the rest.")}</p>`}
    `;
  };
  return html`<${Loaded} from=${useLoaded(() => readStart(path), [path])}>${show}<//>`;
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

async function readStart(path) {
  const reader = (await request("GET", fileRoute(path))).body.getReader();
  const chunks = [];
  for (let size = 0; size <= MOST_BYTES; ) {
    const { value, done } = await reader.read();
    if (done) break;
    chunks.push(value);
    size += value.length;
  }
  reader.cancel();
  const start = new Blob(chunks);
  return { text: decode(await start.slice(0, MOST_BYTES).arrayBuffer()), cut: start.size > MOST_BYTES };
}

/** Text in an encoding that Excel or Notepad saves, or null for any other bytes. */
function decode(buffer) {
  const [first, second] = new Uint8Array(buffer);
  for (const encoding of first === 0xff && second === 0xfe ? ["utf-16le"] : ["utf-8", "gb18030"]) {
    try {
      // `stream` forgives a character that was cut in two at the end.
      const text = new TextDecoder(encoding, { fatal: true }).decode(buffer, { stream: true });
      return text.includes("\0") ? null : text;
    } catch {
      continue;
    }
  }
  return null;
}
