// What the agent did within a task, one folded line each.
import { duration } from "../core/format.js";
import { t } from "../core/translate.js";
import { html, useRef } from "../core/view.js";
import { Files, filesOf } from "../files/file.js";
import { Code } from "../widgets/code.js";
import { Fold } from "../widgets/fold.js";
import { Icon } from "../widgets/icon.js";
import { Markdown } from "../widgets/markdown.js";
import { Notice, Spinner } from "../widgets/notice.js";
import { Approval, Verdict } from "./approval.js";
import { Arguments, visible } from "./arguments.js";
import { Asked } from "./asked.js";
import { Outcome } from "./labels.js";
import { useSkillTitle } from "./skill-titles.js";
import { Sources } from "./sources.js";
import { statusOf } from "./tasks.js";
import { labelOf, subjectOf } from "./tool-labels.js";

export function Step({ step, files, onDecided }) {
  if (step.type === "assistant") return html`<${Reply} text=${step.text} reasoning=${step.reasoning} sources=${step.sources} files=${files} />`;
  if (step.type === "addition") return html`<${Asked} said=${step} />`;
  if (step.type === "call") return html`<${Call} call=${step} onDecided=${onDecided} />`;
  if (step.type === "compaction") return html`<p class="aside">${t("Earlier messages were shortened to fit the model’s context.")}</p>`;
  if (step.type === "skill") return html`<${Skill} ...${step} />`;
  return html`
    ${step.broken_off && html`<div class="broken-off" role="group" aria-label=${t("An unfinished reply")}><${Markdown} text=${step.broken_off} files=${files} /></div>`}
    <${Notice} tone="warn">${step.text}<//>
  `;
}

function Skill({ name, body, reason }) {
  const summary = html`<${Icon} name="skill" /><span>${t("Skill")}</span><span class="subject">${useSkillTitle(name)}</span>`;
  return html`<${Fold} summary=${summary}><${Code} text=${body} label="${name} · ${reason}" /><//>`;
}

export function Reply({ text, reasoning, sources, files }) {
  const summary = html`<${Icon} name="message" /><span>${t("Reasoning")}</span>`;
  return html`
    ${reasoning && html`<${Fold} summary=${summary}><p class="reasoning">${reasoning.trim()}</p><//>`}
    ${text.trim() && html`<${Markdown} text=${text} files=${files} />`}
    <${Sources} sources=${sources} foreign=${files === null} />
  `;
}

function Call({ call, onDecided }) {
  const { tool, approval, decision, result } = call;
  const status = statusOf(call);
  // A card that was on the page stays there, with its verdict, so that nothing slides into its place.
  const asked = useRef(false);
  asked.current ||= status === "waiting";
  const summary = html`
    ${status === "running" ? html`<${Spinner} />` : html`<${Icon} name="tool" />`}
    <span class="label">${labelOf(tool)}</span>
    <span class="subject">${visible(subjectOf(call))}</span>
    <${Outcome} status=${status} />
    ${call.started && result && html`<small>${duration(result.seconds)}</small>`}
  `;
  return html`
    ${asked.current &&
    html`<${Approval} key=${approval.id} id=${approval.id} tool=${tool} values=${call.arguments} effect=${approval.effect} canCover=${approval.can_cover} about=${approval.reason} decision=${decision} onDecided=${onDecided} />`}
    ${status !== "waiting" &&
    html`
      <${Fold} summary=${summary}>
        <code class="tool-name">${tool}</code>
        <${Arguments} values=${call.arguments} />
        ${decision && html`<${Verdict} ...${decision} />`}
        ${call.coveredBy && html`<p class="muted">${t("Allowed for this whole task.")}</p>`}
        ${status === "unknown" && html`<${Notice} tone="warn">${t("The call was cut off. It may or may not have taken effect.")}<//>`}
        ${result && html`<${Code} text=${result.text} label=${t("Result")} />`}
      <//>
    `}
    <${Files} files=${filesOf(result)} />
  `;
}
