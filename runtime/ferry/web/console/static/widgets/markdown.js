import { t } from "../core/translate.js";
import { html, useMemo } from "../core/view.js";
import { language } from "../core/preferences.js";
import { FileLink, Picture } from "../files/file.js";
import { Code } from "./code.js";
import { CopyButton } from "./copy.js";
import { decodeLink, toMarkup } from "./markdown-parser.js";
import { sanitised } from "./sanitise.js";

/**
 * A link to one of `files` opens that version of it. They are null in another user's text, whose links lead nowhere.
 * A relative address starts at `folder`.
 */
export function Markdown({ text, files, folder = [] }) {
  const fileAt = (address) => {
    const path = files !== null && workspacePath(address, folder);
    return path && (files?.get(path) ?? { path });
  };
  const versions = JSON.stringify([...(files?.values() ?? [])]);
  const content = useMemo(() => sanitised(toMarkup(text), special(fileAt)), [text, versions, files === null, language()]);
  return html`<div class="markdown">${content}</div>`;
}

const special = (fileAt) => ({
  pre: ({ firstChild: code }) =>
    html`<${Code} text=${code.textContent.replace(/\n$/, "")} language=${code.className.replace("language-", "")} />`,

  table: (table, children) => html`
    <div class="table">
      <div class="table-scroll" tabindex="0"><table>${children}</table></div>
      <${CopyButton} text=${forSpreadsheet(table)} label=${t("Copy table")} />
    </div>
  `,

  a: (link, children) => linkTo(link.getAttribute("href") ?? "", children, fileAt),

  // Only the workspace's own pictures load: fetching any other would tell its host what the model put in the address.
  img({ alt, dataset: { source = "" } }) {
    const file = fileAt(source);
    return file ? html`<${Picture} file=${file} alt=${alt} />` : linkTo(source, alt || source, fileAt);
  },
});

function linkTo(address, children, fileAt) {
  if (/^(https?|mailto):/i.test(address)) {
    return html`<a href=${address} title=${address} target="_blank" rel="noopener noreferrer">${children}</a>`;
  }
  const file = fileAt(address);
  return file ? html`<${FileLink} file=${file}>${children}<//>` : children;
}

/** The file that an address names, if it is in the workspace, which tools know as /workspace. */
function workspacePath(address, folder) {
  const given = decodeLink(address);
  const path = given.replace(/^\/workspace\//, "");
  if (!path || /^(\w+:|[/#])/.test(path)) return "";
  const steps = path === given ? [...folder] : [];
  for (const step of path.split("/")) {
    if (step === ".." && !steps.pop()) return "";
    if (step !== ".." && step !== ".") steps.push(step);
  }
  return steps.join("/");
}

/** Tab-separated rows. A cell that a spreadsheet would run as a formula is marked as text. */
function forSpreadsheet(table) {
  const oneLine = (cell) => [...cell.childNodes].map((node) => (node.localName === "br" ? " " : node.textContent)).join("");
  const rows = [...table.rows].map((row) => [...row.cells].map(oneLine));
  return window.Papa.unparse(rows, { delimiter: "\t", newline: "\n", escapeFormulae: /^(?![-+][\d.,]+%?$)[-+=@]/ });
}
