import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Icon } from "../widgets/icon.js";

const MOST_SUGGESTED = 4;

export function Welcome({ onSkill }) {
  const skills = useGet("skills").value ?? [];
  const suggestion = ({ name, title, description }) => html`
    <button onClick=${() => onSkill(name)}><strong><${Icon} name="skill" />${title}</strong><span>${description}</span></button>
  `;
  return html`
    <div class="scroll welcome">
      <div>
        <img src="console/logo.svg" alt="" width="48" height="48" />
        <h2>${t("What can I help with?")}</h2>
        <p class="muted">${t("Ask a question, or drop in a spreadsheet or a document.")}</p>
        <div class="suggestions">${skills.slice(0, MOST_SUGGESTED).map(suggestion)}</div>
      </div>
    </div>
  `;
}
