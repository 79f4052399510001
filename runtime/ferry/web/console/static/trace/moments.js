// How each event and each trace entry reads on the timeline: a `title`, a line `about` it, and a `body` when opened.
import { Arguments } from "../chat/arguments.js";
import { outcomeOf } from "../chat/labels.js";
import { duration, json, number } from "../core/format.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Fold } from "../widgets/fold.js";
import { Notice } from "../widgets/notice.js";
import { Prompt } from "./prompt.js";

const line = (...parts) => parts.filter(Boolean).join(" · ");
const text = (value, label) => html`<${Code} text=${value} label=${label} />`;
const raw = (value) => html`<${Code} text=${json(value)} language="json" />`;

/** `calls` maps an id to its call. */
export function describeEvent({ seq, at, type, ...event }, calls) {
  const call = calls.get(event.call);
  const describers = {
    user: () => ({ title: t("Message"), about: event.text }),
    addition: () => ({ title: t("Message"), about: event.text }),
    skill_left: () => ({ title: t("Skill left") }),
    skill: () => ({ title: t("Skill activated"), about: line(event.name, event.reason), body: text(event.body, event.name) }),
    offer: () => ({ title: t("Tools added"), about: line(event.reason, event.tools.join(", ")) }),
    assistant: () => ({
      title: event.calls.length ? t("Calls chosen") : t("Answer"),
      about: line(event.calls.map(({ tool }) => tool).join(", "), event.text),
    }),
    approval: () => ({ title: t("Approval requested"), about: line(event.call.tool, event.reason) }),
    decision: () => ({ title: outcomeOf(event.verdict).label, about: line(event.by, event.reason) }),
    intent: () => ({ title: t("Call started"), about: call.tool, body: html`<${Arguments} values=${call.arguments} />` }),
    result: () => ({
      title: t("Call ended"),
      about: line(outcomeOf(event.status).label, duration(event.seconds), call.tool),
      body: text(event.text, event.outside ? t("Outside content") : t("Result")),
    }),
    compaction: () => ({ title: t("Context shortened"), about: event.notes || event.summary }),
    notice: () => ({ title: t("Notice"), about: event.text }),
    end: () => ({ title: outcomeOf(event.status).label, about: event.error }),
  };
  return { at, title: type, body: raw(event), ...describers[type]?.() };
}

export function describeEntry({ at, kind, detail }) {
  const describers = {
    prompt: () => ({
      title: t("Model asked"),
      about: line(detail.model, duration(detail.seconds), ...detail.notes),
      body: html`
        ${detail.usage.prompt > 0 && html`<p class="aside">${usageOf(detail.usage)}</p>`}
        ${detail.notes.map((note) => html`<${Notice} tone="warn">${note}<//>`)}
        <${ToolsSent} tools=${detail.tools} />
        <${Prompt} sent=${detail.sent ?? ""} />
      `,
    }),
    skills: () => ({ title: t("Skills compared"), about: line(...Object.entries(detail.scores).map((pair) => pair.join(" "))) }),
    mcp: () => ({
      title: detail.direction === "sent" ? t("Sent to a server") : t("Received from a server"),
      about: detail.server,
    }),
    stderr: () => ({ title: t("Log output"), about: detail.text, body: text(detail.text, detail.server ?? detail.source) }),
    network: () => ({ title: t("Network refused"), about: detail.text }),
  };
  return { at, title: kind, body: raw(detail), ...describers[kind]?.() };
}

export function ToolsSent({ tools = [] }) {
  const summary = html`<span>${t("Tools in the prompt: {count}", { count: tools.length })}</span>`;
  return html`<${Fold} summary=${summary}><p class="detail">${tools.join("\n")}</p><//>`;
}

function usageOf({ prompt, cached, completion }) {
  const counts = { prompt: number(prompt), cached: number(cached), completion: number(completion) };
  return t("Read {prompt} tokens ({cached} from the cache) and wrote {completion}.", counts);
}
