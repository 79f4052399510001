// The HTTP API, drawn from the service's own OpenAPI document.
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Page } from "../shell/page.js";
import { Code } from "../widgets/code.js";
import { Fold } from "../widgets/fold.js";
import { Markdown } from "../widgets/markdown.js";
import { Badge, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { typeOf } from "./schema.js";

const TONES = { post: "good", put: "warn", patch: "warn", delete: "bad" };

export function Reference() {
  const example = `curl ${new URL("v1/chat/completions", location.href)} \\
  -H "Authorization: Bearer $FERRY_KEY" -H "Content-Type: application/json" \\
  -d '{"model": "agent", "messages": [{"role": "user", "content": "Hello"}]}'`;
  const described = useGet("openapi.json");
  const tools = html`<a class="button" href="api/openapi.json" download>openapi.json</a>`;
  return html`
    <${Page} title=${t("API reference")}>
      <${Section} title=${t("Getting started")} about=${t("Make a key in Settings, then use any OpenAI client.")} tools=${tools}>
        <${Code} text=${example} language="bash" />
        ${described.value && html`<div class="operation"><${Markdown} text=${described.value.info.description} /></div>`}
      <//>
      <${Loaded} from=${described}>${sections}<//>
    <//>
  `;
}

function sections({ paths, components }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, tag: operation.tags?.[0] ?? t("Other"), ...operation })),
  );
  return [...new Set(operations.map(({ tag }) => tag))].map((tag) => {
    const members = operations.filter((operation) => operation.tag === tag);
    return html`
      <${Section} title=${tag}>
        <div class="operation">${members.map((each) => html`<${Operation} ...${each} named=${components.schemas} />`)}</div>
      <//>
    `;
  });
}

function Operation({ method, path, summary, description, parameters = [], requestBody, responses, named }) {
  const line = html`<${Badge} tone=${TONES[method]}>${method.toUpperCase()}<//><code>${path}</code><span class="summary">${summary}</span>`;
  const shape = (label, schema) => html`<${Code} label=${label} language="typescript" text=${typeOf(schema, named)} />`;
  const bodies = (label, content = {}) => Object.entries(content).map(([type, { schema = {} }]) => shape(`${label} · ${type}`, schema));
  const asObject = {
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
  return html`
    <${Fold} summary=${line}>
      ${description && html`<${Markdown} text=${description} />`}
      ${parameters.length > 0 && shape(t("Parameters"), asObject)}
      ${bodies(t("Request"), requestBody?.content)}
      ${Object.entries(responses).map(([status, { content }]) => status < 300 && bodies(status, content))}
      <dl class="facts">${Object.entries(responses).map(([status, response]) => html`<dt>${status}</dt><dd>${response.description}</dd>`)}</dl>
    <//>
  `;
}
