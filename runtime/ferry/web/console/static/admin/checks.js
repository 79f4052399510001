import { Outcome } from "../chat/labels.js";
import { api } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useAction } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Icon } from "../widgets/icon.js";
import { Failure, Notice, Spinner } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";

export function Checks({ onDone }) {
  const checks = useAction(() => api.post("checks").then((results) => ({ results, at: Date.now() / 1000 })).finally(onDone));
  const tools = html`
    <button class="button" disabled=${checks.busy} onClick=${checks.run}>
      ${checks.busy ? html`<${Spinner} />${t("Checking…")}` : html`<${Icon} name="pulse" />${t("Run the checks")}`}
    </button>
  `;
  return html`
    <${Section} title=${t("Checks")} about=${t("The same as ferry doctor. They can take a few minutes.")} tools=${tools}>
      <${Failure} error=${checks.error} />
      ${checks.value && html`<${Results} ...${checks.value} />`}
    <//>
  `;
}

function Results({ results, at }) {
  const count = (status) => results.filter((result) => result.status === status).length;
  const counts = { ok: count("ok"), failed: count("failed"), skipped: count("skipped") };
  const columns = [
    [t("Check"), ({ label }) => html`<strong>${label}</strong>`],
    [t("Outcome"), ({ status }) => html`<${Outcome} status=${status} />`],
    [t("Details"), ({ detail }) => html`<p class="detail">${detail}</p>`],
  ];
  return html`
    <${Notice} tone=${counts.failed ? "bad" : "good"}>${t("{ok} passed, {failed} failed, {skipped} skipped.", counts)} <time>${dateTime(at, "medium")}</time><//>
    <${Table} label=${t("Checks")} columns=${columns} rows=${results} />
  `;
}
