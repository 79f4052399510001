// Word, Excel, PowerPoint and PDF files, as the pictures of their pages that the service draws.
import { api, query } from "../core/api.js";
import { fileName, number } from "../core/format.js";
import { useLoaded } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Empty } from "../widgets/notice.js";
import { Kept } from "./kept.js";
import { escaped, fileAddress } from "./workspace.js";

const SHEETS = /\.(xls[xm]?|xltx|ods|et)$/i;

export const hasPages = (path) => SHEETS.test(path) || /\.(pdf|doc[xm]?|dotx|odt|rtf|wps|ppt[xm]?|potx|ppsx|odp|dps)$/i.test(path);

export function NoPreview({ file, title }) {
  return html`
    <${Empty} icon="file" title=${title}>
      <a class="button primary" href=${fileAddress(file)} download=${fileName(file.path)}>${t("Download")}</a>
    <//>
  `;
}

/** A wide sheet shrinks to fit, but only so far, and then scrolls. */
function keepLegible({ target }) {
  Object.assign(target.style, { width: `${target.naturalWidth * 0.8}px`, minWidth: `${target.naturalWidth * 0.5}px` });
}

/** Those from `start` on, some at a time. */
export function Pages({ file, start = 1 }) {
  const { path, version, at } = file;
  const [more, setMore] = useState(false);
  const loaded = useLoaded(() => api.get(`previews/${escaped(path)}?${query({ version, at, start })}`), [path]);
  if (["usage", "limit"].includes(loaded.error?.type)) {
    return html`<${NoPreview} file=${file} title=${loaded.error.message} />`;
  }
  const show = ({ total, pages }) => html`
    ${pages.map(({ picture, cut }, index) => {
      const place = t("Page {page} of {total}", { page: number(start + index), total: number(total) });
      return html`
        <figure class=${SHEETS.test(path) ? "leaf whole-sheet" : "leaf"}>
          <div tabindex=${SHEETS.test(path) ? 0 : null}><img src=${picture} alt=${place} onLoad=${SHEETS.test(path) ? keepLegible : null} /></div>
          <figcaption class="muted">${place} ${cut && t("This is the start of the file. Download it for the rest.")}</figcaption>
        </figure>
      `;
    })}
    ${start + pages.length <= total &&
    (more
      ? html`<${Pages} file=${file} start=${start + pages.length} />`
      : html`<button class="button more-leaves" onClick=${() => setMore(true)}>${t("Show more pages")}</button>`)}
  `;
  return html`<${Kept} from=${loaded}>${show}<//>`;
}
