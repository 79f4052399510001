// A prompt that was sent, to be read. A request to a server is JSON, and the local model's prompt is one text.
import { json } from "../core/format.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Fold } from "../widgets/fold.js";

export function Prompt({ sent }) {
  const body = requestIn(sent);
  const exact = html`<${Code} text=${sent} label=${t("Exactly what was sent")} />`;
  if (!body) return exact;
  const roles = { system: t("Instructions"), user: t("Message"), assistant: t("Answer"), tool: t("Result") };
  const messages = [...(body.system ? [{ role: "system", content: body.system }] : []), ...body.messages];
  return html`
    ${messages.map((message) => html`<${Code} text=${textOf(message)} label=${roles[message.role] ?? message.role} />`)}
    <${Fold} summary=${html`<span>${t("Exactly what was sent")}</span>`}>${exact}<//>
  `;
}

function requestIn(sent) {
  try {
    const body = JSON.parse(sent);
    return Array.isArray(body.messages) ? body : null;
  } catch {
    return null;
  }
}

/** Of a message in OpenAI's shape or Anthropic's. */
function textOf({ content, tool_calls: calls = [] }) {
  function said(part) {
    if (typeof part === "string") return part;
    if (part.type === "tool_use") return `${part.name} ${json(part.input)}`;
    return part.text ?? (part.type === "tool_result" ? textOf(part) : `[${part.type}]`);
  }
  return [...[content ?? []].flat().map(said), ...calls.map((call) => `${call.function.name} ${call.function.arguments}`)].join("\n\n");
}
