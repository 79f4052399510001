// A conversation, or the start of a new one, with the panel beside it.
import { api, download, me, url } from "../core/api.js";
import { listVersion, outage, pulse } from "../core/pulse.js";
import { useLoaded } from "../core/requests.js";
import { go, route } from "../core/route.js";
import { t } from "../core/translate.js";
import { html, useEffect, useMemo, useState } from "../core/view.js";
import { WorkspacePanel } from "../files/panel.js";
import { workspaceChanged } from "../files/workspace.js";
import { titleOf } from "../shell/conversation-list.js";
import { TitleBar } from "../shell/page.js";
import { TracePanel } from "../trace/panel.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Empty, Notice, toast } from "../widgets/notice.js";
import { Composer } from "./composer.js";
import { draftAt } from "./draft.js";
import { useFollowed } from "./follow.js";
import { DEFAULT_MODEL } from "./model-picker.js";
import { useRatings } from "./rating.js";
import { begin, sendTo } from "./sending.js";
import { Task } from "./task.js";
import { tasksOf } from "./tasks.js";
import { Transcript } from "./transcript.js";
import { Welcome } from "./welcome.js";

export function Chat({ id }) {
  const [panel, setPanel] = useState(null);
  return html`<${Conversation} key=${id ?? "new"} id=${id} panel=${panel} setPanel=${setPanel} />`;
}

/** The conversation's row, as it is now. Only the user's own are announced, so another's is asked for at every pulse. */
function useAbout(id) {
  const about = useLoaded(async () => id && api.get(url`conversations/${id}`), [listVersion.use()]);
  const owner = about.value?.user !== me.get().name && about.value?.user;
  useEffect(() => {
    if (owner || about.error?.type === "offline") about.refresh();
  }, [pulse.use()]);
  return { about: about.value, owner, gone: about.error?.type === "not_found" };
}

function Conversation({ id, panel, setPanel }) {
  const { about, owner, gone } = useAbout(id);
  const { events, reply, progress, link, error, resume } = useFollowed(id, about?.updated);
  const draft = draftAt(id ?? "new");
  const ratings = useRatings(id);
  const tasks = useMemo(() => (about ? tasksOf(events, Boolean(owner)) : []), [events, owner, Boolean(about)]);
  const latest = tasks[tasks.length - 1];
  const running = Boolean(latest) && !latest.end && link !== "idle";
  const waiting = latest?.end?.status === "waiting";
  const [picked, setPicked] = useState(null);
  const model = picked ?? (latest?.asked.model || DEFAULT_MODEL);
  useEffect(() => {
    if (id) workspaceChanged();
  }, [events.filter((event) => event.type === "result").length]);
  // The answer to a send can be lost although the message arrived.
  useEffect(() => events.forEach(({ key }) => key && draft.taken(key)), [events]);

  async function ask(message) {
    await sendTo(id, { ...message, model: picked });
    resume();
  }
  async function send() {
    const message = draft.message();
    const begun = await (id ? ask(message) : begin({ ...message, model }));
    draft.taken(message.key);
    if (!begun) return;
    draft.moveTo(begun);
    if (!route.get()[0]) go(`#/c/${begun}`);
  }
  const stop = () => api.post(url`conversations/${id}/stop`).then(resume, toast);
  const exportIt = () => download(url`conversations/${id}/export`, `${titleOf(about)}.md`).catch(toast);
  const closePanel = () => setPanel(null);
  const showTask = (task) => html`
    <${Task}
      key=${task.asked.seq}
      conversation=${id}
      task=${task}
      latest=${task === latest}
      waiting=${waiting}
      live=${task === latest && running && { reply, progress, lost: link === "lost" }}
      ratings=${ratings}
      own=${!owner}
      onAsk=${!owner && !running && ask}
      onDecided=${resume}
      onTrace=${(from) => setPanel({ trace: id, from })}
    />
  `;
  const startWith = (name) => draft.change({ text: `/${name} ${draft.state.get().text}` });
  const pageSaysSo = outage.use();

  if (error || gone) return html`<${Missing} unsent=${draft.state.get().text} />`;
  return html`
    <div class="column">
      <${TitleBar} title=${id && !about ? t("Conversation") : titleOf(about)}>
        ${latest && html`<${IconButton} icon="download" label=${t("Export the conversation")} onClick=${exportIt} />`}
        <button class="quiet" aria-pressed=${Boolean(panel?.workspace)} onClick=${() => setPanel(panel?.workspace ? null : { workspace: true })}>
          <${Icon} name="folder" />${owner ? t("My workspace") : t("Workspace")}
        </button>
      <//>
      ${id
        ? html`<${Transcript} turn=${events.filter(({ type }) => type === "user" || type === "addition").length}>${tasks.map(showTask)}<//>`
        : html`<${Welcome} onSkill=${startWith} />`}
      <div class="dock">
        ${link === "lost" && !pageSaysSo && html`<${Notice} tone="warn">${t("The connection was lost. Reconnecting…")}<//>`}
        ${owner
          ? html`
              <${Notice} tone="warn">
                ${t("This is {owner}’s conversation. Only they can write in it.", { owner })}${" "}
                ${(running || waiting) && html`<button class="link" onClick=${stop}>${t("Stop")}</button>`}
              <//>
            `
          : html`<${Composer} draft=${draft} running=${running} waiting=${waiting} model=${model} onModel=${setPicked} onSend=${send} onStop=${stop} />`}
      </div>
    </div>
    ${panel?.workspace && html`<${WorkspacePanel} onClose=${closePanel} />`}
    ${id && panel?.trace === id && html`<${TracePanel} id=${id} from=${panel.from} version=${latest?.end?.seq} onClose=${closePanel} />`}
  `;
}

function Missing({ unsent }) {
  return html`
    <div class="column">
      <${TitleBar} title=${t("Conversation")} />
      <${Empty} icon="message" title=${t("This conversation was deleted, or is someone else’s")}>
        ${unsent && html`<p>${t("You had not sent this yet:")}</p><p class="written">${unsent}</p>`}
        <a class="button" href="#/">${t("New conversation")}</a>
      <//>
    </div>
  `;
}
