import { api, url } from "../core/api.js";
import { dateTime, duration, number } from "../core/format.js";
import { useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { openForm } from "../widgets/dialog.js";
import { Badge, Empty, Loaded, Notice } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Checks } from "./checks.js";

export function Health() {
  const status = useLiveGet("status?contact=true");
  return html`
    <${Loaded} from=${status}>
      ${(value) => html`<${Service} ...${value} /><${Models} ...${value.gateway} /><${Servers} ...${value} onChange=${status.reload} />`}
    <//>
    <${Checks} onDone=${status.reload} />
  `;
}

function Service({ bundle, version, ready, uptime, tasks, sandbox, faults, warnings }) {
  const service = [[t("Up for"), duration(uptime)], [t("Tasks running"), tasks]];
  const limits = { files: t("files"), network: t("network"), memory: t("memory"), processes: t("processes") };
  const sandboxes = [[t("In use"), `${sandbox.live} / ${sandbox.max}`], [t("Not enforced"), sandbox.not_enforced.map((each) => limits[each]).join(", ")]];
  return html`
    <${Section} title=${t("Service")}>
      ${faults.map((fault) => html`<${Notice}>${fault}<//>`)}
      ${warnings.map((warning) => html`<${Notice} tone="warn">${warning}<//>`)}
      <div class="cards">
        <${Card} name="${bundle} ${version}" state=${ready ? "ready" : "unready"} facts=${service} />
        <${Card} name=${t("Sandboxes")} state=${sandbox.enabled ? "ready" : "off"} facts=${sandboxes} error=${!sandbox.enabled && sandbox.detail} />
      </div>
    <//>
  `;
}

function Models({ upstreams, model, embedding }) {
  const roles = [...upstreams.map((each) => [t("Upstream"), each]), [t("Local model"), model], [t("Embedding model"), embedding]];
  const card = ([role, { model: name, name: chosen, groups, state, error, url: address, context, tool_calls, running, waiting, cpu_variant, restarts, last_contact, gpus, gpu_layers, why_cpu, failed_at }]) => {
    const facts = [
      [t("Last contact"), last_contact && dateTime(last_contact, "medium")],
      [t("Role"), role],
      [t("Chosen as"), chosen],
      [t("Groups"), groups?.join(", ") || undefined],
      [t("Address"), address],
      [t("Context"), context && number(context)],
      [t("Tool calls"), { native: t("Native"), guided: t("Guided"), auto: t("Not known yet") }[tool_calls]],
      [t("Requests"), running !== undefined && t("{running} running, {waiting} waiting", { running, waiting })],
      [t("GPU"), gpus?.length ? t("{layers} layers on {names}", { layers: gpu_layers, names: gpus.map((gpu) => gpu.name).join(", ") }) : why_cpu],
      [t("CPU variant"), cpu_variant],
      [t("Restarts"), restarts],
      [t("Last failure"), failed_at && `${dateTime(failed_at, "medium")} ${state === "ready" ? error : ""}`],
    ];
    return html`<${Card} name=${name} state=${last_contact === null ? "unknown" : state} facts=${facts} error=${state !== "ready" && error} />`;
  };
  return html`
    <${Section} title=${t("Models")}>
      ${!model && !upstreams.length && html`<${Notice} tone="warn">${t("There is no model to answer. Name an upstream in site.toml.")}<//>`}
      <div class="cards">${roles.filter(([, status]) => status).map(card)}</div>
    <//>
  `;
}

function Servers({ servers, onChange }) {
  const card = ({ name, state, tools, processes, changed, groups, last_error, last_contact }) => {
    const action = () => api.post(url`servers/${name}/accept`).then(onChange);
    const accept = () =>
      openForm(
        { title: t("Accept the changes"), submit: t("Accept"), action },
        html`<p>${t("{tools} will follow the permissions in the settings again.", { tools: changed.join(", ") })}</p>`,
      );
    const facts = [
      [t("Last contact"), last_contact && dateTime(last_contact, "medium")],
      [t("Groups"), groups.join(", ")],
      [t("Tools"), tools],
      [t("Processes"), processes],
    ];
    return html`
      <${Card} name=${name} state=${state} facts=${facts} error=${last_error}>
        ${changed.length > 0 &&
        html`
          <${Notice} tone="warn">${t("These tools have changed, and ask until you accept: {tools}", { tools: changed.join(", ") })}<//>
          <button class="button" onClick=${accept}>${t("Accept the changes")}</button>
        `}
      <//>
    `;
  };
  return html`
    <${Section} title=${t("MCP servers")}>
      ${servers.length ? html`<div class="cards">${servers.map(card)}</div>` : html`<${Empty} icon="tool" title=${t("This bundle has none")} />`}
    <//>
  `;
}

function Card({ name, state, facts, error, children }) {
  const [tone, label] = {
    ready: ["good", t("Ready")],
    running: ["good", t("Running")],
    idle: ["", t("Idle")],
    off: ["", t("Off")],
    loading: ["warn", t("Loading…")],
    starting: ["warn", t("Starting…")],
    unknown: ["", t("No contact yet")],
    unready: ["warn", t("Not ready")],
    resting: ["bad", t("Not answering")],
    failed: ["bad", t("Failed")],
  }[state] ?? ["", state];
  const known = facts.filter(([, value]) => value || value === 0);
  return html`
    <div class="card" role="group" aria-label=${name}>
      <header><h3>${name}</h3><${Badge} tone=${tone}>${label}<//></header>
      <dl class="facts">${known.map(([term, value]) => html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>
      ${error && html`<${Notice} tone="warn">${error}<//>`}
      ${children}
    </div>
  `;
}
