import { number } from "../core/format.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";

/** What filled the model's context in one prompt: `parts` are tokens by kind, and `context` is the room there was. */
export function ContextBar({ parts, context }) {
  const labels = {
    instructions: t("Instructions"),
    tools: t("Tool descriptions"),
    skills: t("Skills"),
    messages: t("Messages"),
    results: t("Tool results"),
  };
  const kinds = Object.entries(labels).map(([kind, label]) => ({ kind, label, tokens: parts[kind] ?? 0 }));
  const used = kinds.reduce((sum, { tokens }) => sum + tokens, 0);
  const summary = t("{used} of {context} tokens", { used: number(used), context: number(context) });
  const share = ({ kind, tokens }, of) =>
    tokens > 0 && html`<span class="part-${kind}" style=${{ width: `${(100 * tokens) / of}%` }}></span>`;
  // Against a large context every part is a sliver, so each row shows its share of what is used.
  const row = (part) => html`<li>${part.label}<div class="share">${share(part, used)}</div><small>${number(part.tokens)}</small></li>`;
  return html`
    <div class="context">
      <small>${summary}</small>
      <div class="context-bar" aria-hidden="true">${kinds.map((part) => share(part, context))}</div>
      <ul>${kinds.map(row)}</ul>
    </div>
  `;
}
