// The passages that an answer rests on. Each opens as it was retrieved.
import { download } from "../core/api.js";
import { fileName } from "../core/format.js";
import { useAction } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { escaped, fileRoute } from "../files/workspace.js";
import { Dialog, openDialog } from "../widgets/dialog.js";
import { Icon } from "../widgets/icon.js";
import { Failure, Notice } from "../widgets/notice.js";

export function Sources({ sources, foreign }) {
  if (!sources?.length) return null;
  const chip = (source) => html`
    <button class="chip" title=${source.file} onClick=${() => openDialog(html`<${Passage} ...${source} foreign=${foreign} />`)}>
      <${Icon} name="file" /><span>${fileName(source.file)}</span><small>${placeOf(source.place).split(", ")[0]}</small>
    </button>
  `;
  return html`<div class="files sources" role="group" aria-label=${t("Sources")}><small>${t("Sources")}</small>${sources.map(chip)}</div>`;
}

/** In a `foreign` conversation, a file of the workspace is not the reader's to download. */
function Passage({ file, place, version, text, foreign }) {
  const ofSite = file.startsWith("/");
  const saving = useAction(() => download(ofSite ? escaped(file.slice(1)) : fileRoute({ path: file, version }), fileName(file)));
  const tools = (ofSite || !foreign) && html`<button class="button" disabled=${saving.busy} onClick=${saving.run}><${Icon} name="download" />${t("Download")}</button>`;
  const gone = saving.error?.type === "not_found";
  return html`
    <${Dialog} title=${fileName(file)} tools=${tools}>
      <div class="passage">
        <p class="muted">${file} · ${placeOf(place)}</p>
        ${gone ? html`<${Notice}>${t("This file is gone, or you may not download it.")}<//>` : html`<${Failure} error=${saving.error} />`}
        <blockquote tabindex="0">${text}</blockquote>
      </div>
    <//>
  `;
}

/** The documents server names places in English. What stands in quotes is the file's own. */
function placeOf(place) {
  const words = {
    page: (n) => t("page {n}", { n }),
    slide: (n) => t("slide {n}", { n }),
    part: (n) => t("part {n}", { n }),
    line: (n) => t("line {n}", { n }),
    row: (n) => t("row {n}", { n }),
    lines: (n) => t("lines {n}", { n }),
    rows: (n) => t("rows {n}", { n }),
    sheet: (n) => t("sheet {n}", { n }),
    under: (n) => t("under {n}", { n }),
  };
  return place.replace(/\b(page|slide|part|lines?|rows?|sheet|under) ("[^"]*"|[\d-]+)|read by OCR|^a query$/g, (found, word, n) => {
    if (word) return words[word](n);
    return found === "a query" ? t("a query") : t("read by OCR");
  });
}
