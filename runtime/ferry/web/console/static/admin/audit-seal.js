import { api, query } from "../core/api.js";
import { number } from "../core/format.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Dialog, openForm } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { Notice } from "../widgets/notice.js";

export function askToVerify() {
  const title = t("Verify the audit log");
  async function action({ seal }) {
    const verdict = await api.get(`audit/verify?${query({ seal: seal.trim() })}`);
    return html`<${Dialog} key="verdict" title=${title}><${Verdict} ...${verdict} /><//>`;
  }
  const hint = t("Optional. It shows a log that was rewritten as a whole.");
  openForm({ title, action, submit: t("Verify") }, html`<${Field} label=${t("An earlier seal")} hint=${hint} name="seal" autocomplete="off" pattern=" *[0-9]+:[0-9a-f]* *" />`);
}

function Verdict({ intact, entries, faults, seal, notes }) {
  if (!intact) return html`<${Notice} tone="bad">${faults.join("\n")}<//>`;
  return html`
    <${Notice} tone="good">${t("No entry was changed or removed, of {count}.", { count: number(entries) })}<//>
    ${notes.map((note) => html`<p>${note}</p>`)}
    <${Code} text=${seal} label=${t("Keep this seal outside the server")} />
  `;
}
