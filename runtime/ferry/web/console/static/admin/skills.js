import { api, url } from "../core/api.js";
import { useAction, useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { FileButton } from "../widgets/form.js";
import { Icon } from "../widgets/icon.js";
import { Empty, Failure, Loaded, Notice, Spinner } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";

export function Skills() {
  const skills = useGet("skills");
  const refused = useGet("skills/refused", skills.value);
  const upload = useAction(([file]) => api.put(url`skills/${file.name}`, file).finally(skills.reload));
  const tools = html`
    <${FileButton} class="button" accept=".zip" disabled=${upload.busy} onFiles=${upload.run}>
      ${upload.busy ? html`<${Spinner} />` : html`<${Icon} name="upload" />`}${t("Upload a ZIP")}
    <//>
  `;
  const show = (list) =>
    list.length
      ? html`<div class="cards">${list.map((skill) => html`<${Card} ...${skill} />`)}</div>`
      : html`<${Empty} icon="skill" title=${t("No skills yet")} />`;
  return html`
    <${Section} title=${t("Skills")} about=${t("Instructions that are loaded when a task calls for them.")} tools=${tools}>
      <${Failure} error=${upload.error} />
      ${upload.value?.map(
        ({ name, warnings }) =>
          html`<${Notice} tone=${warnings.length ? "warn" : "good"}>${[t("Added {name}.", { name }), ...warnings].join("\n")}<//>`,
      )}
      ${refused.value?.map((reason) => html`<${Notice} tone="warn">${t("Not loaded: {reason}", { reason })}<//>`)}
      <${Loaded} from=${skills}>${show}<//>
    <//>
  `;
}

function Card({ name, version, description, warnings }) {
  return html`
    <div class="card">
      <header><h3>${name}</h3><small>${version}</small></header>
      <p class="clamped" title=${description}>${description}</p>
      ${warnings.map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}
    </div>
  `;
}
