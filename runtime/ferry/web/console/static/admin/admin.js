import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { EveryonesSchedules } from "../schedules/schedules.js";
import { Page } from "../shell/page.js";
import { Approvals } from "./approvals.js";
import { Audit } from "./audit.js";
import { Feedback } from "./feedback.js";
import { Folders } from "./folders.js";
import { Health } from "./health.js";
import { People } from "./people.js";
import { Skills } from "./skills.js";
import { Tools } from "./tools.js";
import { Usage } from "./usage.js";

export function Admin({ tab }) {
  const views = [
    ["health", t("Health"), Health],
    ["usage", t("Usage"), Usage],
    ["tools", t("Tools"), Tools],
    ["skills", t("Skills"), Skills],
    ["folders", t("Folders"), Folders],
    ["people", t("People"), People],
    ["approvals", t("Approvals"), Approvals],
    ["feedback", t("Feedback"), Feedback],
    ["schedules", t("Schedules"), EveryonesSchedules],
    ["audit", t("Audit log"), Audit],
  ];
  const [current, , View] = views.find(([name]) => name === tab) ?? views[0];
  const link = ([name, label]) => html`<a href="#/admin/${name}" aria-current=${name === current}>${label}</a>`;
  const tabs = html`<nav class="tabs" aria-label=${t("Administration")}>${views.map(link)}</nav>`;
  return html`<${Page} title=${t("Administration")} tabs=${tabs}><${View} /><//>`;
}
