import { isKnown, labelOf } from "../chat/tool-labels.js";
import { json } from "../core/format.js";
import { useLiveGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Code } from "../widgets/code.js";
import { Dialog, openDialog } from "../widgets/dialog.js";
import { Search } from "../widgets/form.js";
import { Badge, Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";
import { LimitedTo } from "./groups.js";

export function Tools() {
  const tools = useLiveGet("tools?all=true");
  const [search, setSearch] = useState("");
  const columns = [
    [t("Tool"), (tool) => html`<${Name} ...${tool} />`],
    [t("Permission"), (tool) => html`<${Permission} ...${tool} />`],
    [t("Set by"), (tool) => html`<small>${tool.source}</small>`],
  ];
  function show(all) {
    const rows = all.filter((tool) => `${tool.name} ${labelOf(tool.name)} ${tool.description}`.toLowerCase().includes(search.toLowerCase()));
    rows.sort((first, second) => first.name.localeCompare(second.name));
    if (!rows.length) return html`<${Empty} icon="tool" title=${t("Nothing matches.")} />`;
    return html`<${Table} label=${t("Tools")} columns=${columns} rows=${rows} />`;
  }
  return html`
    <${Section}
      title=${t("Tools")}
      about=${t("Permissions are set in site.toml. A guarded tool asks once a conversation holds outside content.")}
      tools=${html`<${Search} label=${t("Search tools")} onSearch=${setSearch} />`}
    >
      <${Loaded} from=${tools}>${show}<//>
    <//>
  `;
}

function Name({ name, description, parameters }) {
  const details = html`
    <${Dialog} title=${name} wide>
      <${Code} text=${description} label=${t("What the model is told")} />
      <div class="preview" tabindex="0"><${Code} text=${json(parameters)} language="json" label=${t("Parameters")} /></div>
    <//>
  `;
  return html`
    <button class="link" onClick=${() => openDialog(details)}><code>${name}</code></button>
    <p class="clamped">${isKnown(name) ? labelOf(name) : description}</p>
  `;
}

function Permission({ permission, changed, groups }) {
  const [tone, label] = {
    allow: ["good", t("Allow")],
    guard: ["", t("Guard")],
    ask: ["warn", t("Ask")],
    deny: ["bad", t("Deny")],
  }[permission];
  return html`<${Badge} tone=${tone}>${label}<//> ${changed && html`<${Badge} tone="bad">${t("Changed")}<//>`} <${LimitedTo} groups=${groups} />`;
}
