import { useAction } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useEffect, useLayoutEffect, useRef } from "../core/view.js";
import { FileButton } from "../widgets/form.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Failure, Notice } from "../widgets/notice.js";
import { Attachments, DropZone, isReady, pastedFiles } from "./attachments.js";
import { ModelPicker } from "./model-picker.js";
import { usePicker } from "./picker.js";

// With an on-screen keyboard Enter makes a new line, and taking the focus would cover half the page.
const touchScreen = matchMedia("(pointer: coarse)");

// An input method uses Enter to choose a word. Safari has ended the composition by then, but still reports key 229.
const isPlain = (event) => !event.isComposing && event.keyCode !== 229 && !event.shiftKey;

export const isSending = (event) => event.key === "Enter" && isPlain(event) && !touchScreen.matches;

/** `waiting` is for an approval, which a new message would reject. */
export function SendingNotices({ error, waiting }) {
  // Worded so that it is still true once the connection is back.
  const unsure = error?.type === "offline" && new Error(t("Ferry did not confirm this message. Send it again: it will not arrive twice."));
  return html`
    <${Failure} error=${unsure || error} />
    ${waiting && html`<${Notice} tone="warn">${t("A call is waiting for your approval. Sending this message rejects it.")}<//>`}
  `;
}

export function Composer({ draft, running, waiting, model, onModel, onSend, onStop }) {
  const box = useRef();
  const { text, files } = draft.state.use();
  const setText = (next) => draft.change({ text: next });
  const attach = (chosen) => chosen.forEach((file) => draft.attach(file));
  const focus = () => touchScreen.matches || box.current?.focus();
  const picker = usePicker(text, setText);
  const sending = useAction(onSend);
  const ready = isReady(text, files) && !sending.busy;
  const written = Boolean(text.trim() || files.length);

  useEffect(() => void focus(), [text, files.length]);
  useLayoutEffect(() => {
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  function onKeyDown(event) {
    if (isPlain(event) && picker.onKey(event.key)) event.preventDefault();
    else if (isSending(event)) {
      event.preventDefault();
      if (ready) sending.run();
    }
  }
  function onPaste(event) {
    const pasted = pastedFiles(event.clipboardData);
    if (pasted.length) event.preventDefault();
    attach(pasted);
  }
  return html`
    ${written && html`<${SendingNotices} error=${sending.error} waiting=${waiting} />`}
    <div class="composer">
      ${picker.list}
      <${Attachments} draft=${draft} />
      <textarea
        ref=${box}
        rows="1"
        value=${text}
        aria-label=${t("Message")}
        placeholder=${running ? t("Add something for the next step") : t("Ask anything, or type / for a skill")}
        onInput=${(event) => setText(event.target.value)}
        onKeyDown=${onKeyDown}
        onPaste=${onPaste}
        ...${picker.aria}
      />
      <div class="composer-bar">
        <${FileButton} class="icon-button" title=${t("Attach files")} aria-label=${t("Attach files")} multiple onFiles=${attach}>
          <${Icon} name="attach" />
        <//>
        <span class="composer-actions">
          <${ModelPicker} value=${model} disabled=${running} onChange=${onModel} />
          ${(running || waiting) && html`<${IconButton} class="icon-button send" icon="stop" label=${t("Stop")} onClick=${onStop} />`}
          <${IconButton} class="icon-button send" icon="send" label=${t("Send")} disabled=${!ready} onClick=${sending.run} />
        </span>
      </div>
    </div>
    <${DropZone} onFiles=${attach} />
  `;
}
