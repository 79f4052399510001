import { api, url } from "../core/api.js";
import { useAction, useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { openForm } from "../widgets/dialog.js";
import { FileButton } from "../widgets/form.js";
import { Icon } from "../widgets/icon.js";
import { Badge, Empty, Failure, Loaded, Notice, Spinner } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { LimitedTo } from "./groups.js";

export function Skills() {
  const skills = useLiveGet("skills?all=true");
  const refused = useLiveGet("skills/refused");
  const previous = useLiveGet("previous-skills");
  const reload = () => [skills, refused, previous].forEach((list) => list.reload());
  const upload = useAction((file, replace) =>
    api.put(url`skills/${file.name}?replace=${replace}`, file).catch(askToReplace(file)).finally(reload),
  );
  const askToReplace = (file) => (error) => {
    if (error.type !== "conflict") throw error;
    openForm(
      { title: t("Replace the skill?"), submit: t("Replace"), danger: true, action: () => upload.run(file, true) },
      html`<p>${error.message}</p><p>${t("The present version is kept, and you can go back to it.")}</p>`,
    );
  };
  function onChange() {
    upload.forget();
    reload();
  }
  const tools = html`
    <${FileButton} class="button" accept=".zip,.skill" disabled=${upload.busy} onFiles=${([file]) => upload.run(file, false)}>
      ${upload.busy ? html`<${Spinner} />` : html`<${Icon} name="upload" />`}${t("Upload a skill")}
    <//>
  `;
  function show(list) {
    const kept = previous.value ?? [];
    const removed = kept.filter((name) => !list.some((skill) => skill.name === name));
    if (!list.length && !removed.length) return html`<${Empty} icon="skill" title=${t("No skills yet")} />`;
    return html`
      <div class="cards">
        ${list.map((skill) => html`<${Card} key=${skill.name} ...${skill} restorable=${kept.includes(skill.name)} onChange=${onChange} />`)}
        ${removed.map((name) => html`<${Card} key=${name} name=${name} title=${name} removed restorable onChange=${onChange} />`)}
      </div>
    `;
  }
  return html`
    <${Section} title=${t("Skills")} about=${t("Instructions that are loaded when a task calls for them. Upload a .zip or a .skill file.")} tools=${tools}>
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

function Card({ name, title, version, description, warnings = [], origin, enabled, groups, removed, restorable, onChange }) {
  const from = { bundle: t("In the bundle"), site: t("Added here"), server: t("From a server") }[origin];
  const remove = () =>
    openForm(
      { title: t("Remove {name}", { name }), submit: t("Remove"), danger: true, action: () => api.delete(url`skills/${name}`).then(onChange) },
      html`<p>${t("Nobody can use it from now on. You can restore it here.")}</p>`,
    );
  const restore = () =>
    openForm(
      { title: t("Restore {name}", { name }), submit: t("Restore"), action: () => api.post(url`previous-skills/${name}`).then(onChange) },
      html`<p>${t("The version that was last removed or replaced is used from now on.")}</p>`,
    );
  return html`
    <div class="card" role="group" aria-label=${name}>
      <header><h3>${title}</h3><small>${version}</small></header>
      <p class="badges">
        <${Badge} tone=${removed ? "warn" : ""}>${removed ? t("Removed") : from}<//>
        ${enabled === false && html`<${Badge} tone="warn">${t("Off")}<//>`}
        <${LimitedTo} groups=${groups} />
        ${title !== name && html`<code class="muted">/${name}</code>`}
      </p>
      ${description && html`<p class="clamped" title=${description}>${description}</p>`}
      ${warnings.map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}
      ${(restorable || origin === "site") &&
      html`
        <div class="buttons">
          ${restorable && html`<button class="button" onClick=${restore}>${removed ? t("Restore") : t("Restore the previous version")}</button>`}
          ${origin === "site" && html`<button class="button" onClick=${remove}>${t("Remove")}</button>`}
        </div>
      `}
    </div>
  `;
}
