// A message of the user's, and editing it to send it again.
import { useAction } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef } from "../core/view.js";
import { Files, filesOf } from "../files/file.js";
import { keepFocusNear } from "../widgets/focus.js";
import { IconButton } from "../widgets/icon.js";
import { Attachments, isReady } from "./attachments.js";
import { isSending, SendingNotices } from "./composer.js";
import { draftAt } from "./draft.js";
import { requestOf } from "./tasks.js";

export function Asked({ said, note, children }) {
  return html`
    <article class="asked" aria-label=${t("You")}>
      <${Files} files=${filesOf(said)} />
      ${said.text && html`<p>${said.text}</p>`}
      ${note && html`<small class="aside">${note}</small>`}
      ${children}
    </article>
  `;
}

/** Without `onAsk`, as while a task runs, it cannot be sent. */
export function EditableAsked({ conversation, task, latest, waiting, onAsk }) {
  const said = task.asked;
  // By its place, so that it outlasts an answer that is asked for again meanwhile.
  const draft = draftAt(`${conversation}.${task.first}`);
  function open() {
    const { text, files } = requestOf(task);
    draft.change({ open: true, text, files: files.map((name) => ({ id: name, name, path: name })) });
  }
  if (draft.state.use().open) return html`<${Editor} draft=${draft} replaces=${said.seq} latest=${latest} waiting=${waiting} onAsk=${onAsk} />`;
  return html`
    <${Asked} said=${said}>
      <${IconButton} class="icon-button edit" icon="edit" label=${t("Edit and send again")} disabled=${!onAsk} onClick=${open} />
    <//>
  `;
}

function Editor({ draft, replaces, latest, waiting, onAsk }) {
  const box = useRef();
  const { text, files } = draft.state.use();
  const sending = useAction(async () => {
    await onAsk({ ...draft.message(), replaces });
    draft.discard();
  });
  const ready = onAsk && isReady(text, files) && !sending.busy;
  useLayoutEffect(() => {
    const element = box.current;
    element.focus();
    return () => keepFocusNear(element);
  }, []);
  function onKeyDown(event) {
    if (event.key === "Escape" && !event.isComposing) draft.discard();
    else if (isSending(event)) {
      event.preventDefault();
      if (ready) sending.run();
    }
  }
  return html`
    <div class="editor" role="group" aria-label=${t("Edit and send again")}>
      <${Attachments} draft=${draft} />
      <textarea ref=${box} rows="3" value=${text} aria-label=${t("Your message")} onInput=${({ target }) => draft.change({ text: target.value })} onKeyDown=${onKeyDown} />
      <${SendingNotices} error=${sending.error} waiting=${waiting} />
      <div class="buttons">
        <small class="aside">${latest ? t("The answer is kept as an earlier version.") : t("All that follows is kept as an earlier version.")}</small>
        <button class="button" onClick=${() => draft.discard()}>${t("Cancel")}</button>
        <button class="button primary" disabled=${!ready} onClick=${sending.run}>${t("Send again")}</button>
      </div>
    </div>
  `;
}
