// "Why did it do that?": what filled the context for one task, and everything that happened in it.
import { download, url } from "../core/api.js";
import { duration } from "../core/format.js";
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Fold } from "../widgets/fold.js";
import { IconButton } from "../widgets/icon.js";
import { Loaded, toast } from "../widgets/notice.js";
import { Panel } from "../widgets/panel.js";
import { ContextBar } from "./context.js";
import { describeEntry, describeEvent, ToolsSent } from "./moments.js";

/** The task that starts at event number `from`. It is fetched again when `version` changes. */
export function TracePanel({ id, from, version, onClose }) {
  const path = url`conversations/${id}/trace?task=${from}`;
  const save = () => download(path, `trace-${id}-${from}.json`).catch(toast);
  const tools = html`<${IconButton} icon="download" label=${t("Download the trace")} onClick=${save} />`;
  return html`
    <${Panel} title=${t("Trace")} tools=${tools} onClose=${onClose}>
      <${Loaded} from=${useGet(path, version)}>${(trace) => html`<${Trace} key=${trace.events[0].seq} ...${trace} />`}<//>
    <//>
  `;
}

function Trace({ events, entries }) {
  const lastPrompt = entries.filter(({ kind }) => kind === "prompt").pop();
  const calls = new Map(events.flatMap((event) => event.calls ?? []).map((call) => [call.id, call]));
  const moments = [...events.map((event) => describeEvent(event, calls)), ...entries.map(describeEntry)];
  moments.sort((first, second) => first.at - second.at);
  const row = ({ at, title, about, body }) => {
    const summary = html`
      <small class="offset">${duration(at - moments[0].at)}</small>
      <span class="what">${title}${about && html`<small>${about.slice(0, 200)}</small>`}</span>
    `;
    return html`<li><${Fold} summary=${summary}>${body}<//></li>`;
  };
  return html`
    ${lastPrompt && html`<h3>${t("What filled the context")}</h3><${ContextBar} ...${lastPrompt.detail} />`}
    ${lastPrompt && html`<${ToolsSent} tools=${lastPrompt.detail.tools} />`}
    <h3>${t("Timeline")}</h3>
    <ol class="timeline">${moments.map(row)}</ol>
  `;
}
