import { number } from "../core/format.js";
import { t } from "../core/translate.js";
import { html, useRef } from "../core/view.js";
import { CopyButton } from "../widgets/copy.js";
import { Fold } from "../widgets/fold.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Badge, Notice, Spinner, toast } from "../widgets/notice.js";
import { Asked, EditableAsked } from "./asked.js";
import { newKey } from "./draft.js";
import { RatingButtons } from "./rating.js";
import { Reply, Step } from "./steps.js";
import { requestOf } from "./tasks.js";

/**
 * One question and all that came of it. `live` is what the service is passing on, while this task runs.
 * `onAsk` sends a message, where the reader may do that now.
 */
export function Task({ conversation, task, latest, waiting, live, ratings, own, onAsk, onDecided, onTrace }) {
  const { asked, steps, unread, end, files, earlier } = task;
  const answer = steps.flatMap((step) => (step.type === "assistant" && step.text ? [step.text] : [])).join("\n\n");
  const worked = steps.some((step) => step.result?.status === "ok");
  const over = end && end.status !== "waiting";
  const ask = useAskOnce(onAsk);
  const again = latest && over && onAsk && (() => ask({ ...requestOf(task), replaces: asked.seq }));
  const goOn = again && worked && (() => ask({ text: t("Continue") }));
  const earlierTask = (each) => html`<${Task} key=${each.asked.seq} task=${each} ratings=${ratings} onTrace=${onTrace} />`;
  return html`
    ${earlier.length > 0 && html`<div class="earlier"><${Fold} summary=${html`<${Icon} name="history" /><span>${t("Earlier versions")}</span>`}>${earlier.map(earlierTask)}<//></div>`}
    ${own ? html`<${EditableAsked} conversation=${conversation} task=${task} latest=${latest} waiting=${waiting} onAsk=${onAsk} />` : html`<${Asked} said=${asked} />`}
    <article class="answer" aria-label="Ferry" aria-busy=${Boolean(live)}>
      ${steps.map((step) => html`<${Step} step=${step} files=${files} onDecided=${onDecided} />`)}
      ${live && html`<${Reply} ...${live.reply} files=${files} />`}
      ${unread.map((added) => html`<${Asked} said=${added} note=${t("Not read yet")} />`)}
      ${end?.stopped && html`<p class="aside">${end.by ? end.error : t("Stopped.")}</p>`}
      ${end?.status === "failed" && !end.stopped && html`<${Failed} error=${end.error} onRetry=${again} onContinue=${goOn} />`}
      ${!live &&
      html`
        <div class="afterword">
          ${answer && html`<${CopyButton} text=${answer} label=${t("Copy the answer")} />`}
          ${own && over && html`<${RatingButtons} ratings=${ratings} task=${asked.seq} />`}
          ${again && html`<${IconButton} icon="again" label=${t("Answer again")} onClick=${again} />`}
          <button class="quiet" onClick=${() => onTrace(asked.seq)}><${Icon} name="pulse" />${t("Why did it do that?")}</button>
          ${!own && ratings.of(asked.seq)?.good === false && html`<${Badge} tone="bad">${t("Bad answer")}<//>`}
        </div>
      `}
    </article>
    ${live && !live.lost && html`<${Activity} ...${live} />`}
  `;
}

/** However often it is called for one task, the service takes one message. */
function useAskOnce(onAsk) {
  const key = useRef(newKey()).current;
  const withAdvice = (error) => new Error(`${error.message} ${t("Restore it in the workspace, or edit the message and remove it.")}`);
  return (message) => onAsk({ ...message, key }).catch((error) => toast(error.type === "not_found" && message.files?.length ? withAdvice(error) : error));
}

function Failed({ error, onRetry, onContinue }) {
  return html`
    <${Notice}>
      <strong>${t("Ferry could not finish this.")}</strong>
      <p>${error}</p>
      ${onRetry && html`<button class="link" onClick=${onContinue || onRetry}>${onContinue ? t("Continue") : t("Try again")}</button>`}
    <//>
  `;
}

/** On a slow machine the wait can be a minute, so say what it is for. */
function Activity({ reply, progress }) {
  const { stage, position, done, total } = progress ?? {};
  const label = {
    loading: t("Loading the model…"),
    queued: t("Waiting for the model: number {position} in the queue", { position }),
    reading: t("Reading the prompt…"),
  }[stage];
  const doing = reply.reasoning ? t("Thinking…") : t("Working…");
  return html`
    <div class="activity">
      <${Spinner} />
      <span role="status">${label ?? (reply.text ? t("Writing…") : doing)}</span>
      ${stage === "reading" && total > 0 &&
      html`<progress aria-label=${label} value=${done} max=${total} /><small aria-hidden="true">${number(done)} / ${number(total)}</small>`}
    </div>
  `;
}
