import { api, url } from "../core/api.js";
import { useAction } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../core/view.js";
import { Icon } from "../widgets/icon.js";
import { Failure } from "../widgets/notice.js";
import { Arguments } from "./arguments.js";
import { useDeliberate } from "./deliberate.js";
import { Effect } from "./effect.js";
import { outcomeOf } from "./labels.js";

function covered({ site }) {
  return site
    ? t("“Allow for this task” lets the browser do anything on {site} until this task ends.", { site })
    : t("“Allow for this task” lets this tool run without asking until this task ends.");
}

/** With its `decision` the card keeps its size, and the verdict stands where the buttons were. */
export function Approval({ id, tool, values, effect, canCover, about, decision, onDecided }) {
  const [reason, setReason] = useState("");
  const decide = useAction(async (approve, forTask = false) => {
    await api.post(url`approvals/${id}`, { approve, reason, for_task: forTask }).finally(onDecided);
    return true;
  });
  const coverId = useId();
  const { ref, button } = useDeliberate(decide.busy || decide.value || decision);
  const reject = button(() => decide.run(false));
  function onKeyDown(event) {
    if (event.key === "Enter" && !event.isComposing && event.keyCode !== 229 && reason.trim()) reject.onClick({ detail: 0 });
  }
  // The button that had the focus is about to be hidden.
  const pressed = useRef();
  pressed.current = ref.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    if (decision && pressed.current) ref.current.focus({ preventScroll: true });
  }, [Boolean(decision)]);
  return html`
    <div ref=${ref} class="approval ${decision ? "decided" : ""}" role="group" tabindex="-1" aria-label=${t("Approval for {tool}", { tool })}>
      <header>
        <${Icon} name="shield" />
        <div><strong>${decision ? t("This call is decided") : t("Allow this call?")}</strong><p class="muted">${about}</p></div>
      </header>
      <${Effect} effect=${effect} tool=${tool} />
      <code class="tool-name">${tool}</code>
      <${Arguments} values=${values} />
      <div class="choice">
        <div>
          <footer>
            <input aria-label=${t("Reason, if you reject")} placeholder=${t("Reason, if you reject")} maxlength="2000" onInput=${(event) => setReason(event.target.value)} onKeyDown=${onKeyDown} />
            <button class="button" ...${reject}>${t("Reject")}</button>
            ${canCover && html`<button class="button" aria-describedby=${coverId} ...${button(() => decide.run(true, true))}>${t("Allow for this task")}</button>`}
            <button class="button primary" ...${button(() => decide.run(true))}>${t("Approve")}</button>
          </footer>
          ${canCover && html`<small id=${coverId} class="muted">${covered(canCover)}</small>`}
        </div>
        ${decision && html`<${Verdict} ...${decision} />`}
      </div>
      <${Failure} error=${decide.error} />
    </div>
  `;
}

export function Verdict({ verdict, by, reason, covers }) {
  const words = {
    approved: covers ? t("Approved by {by}, for this whole task", { by }) : t("Approved by {by}", { by }),
    rejected: by ? t("Rejected by {by}", { by }) : t("Not run"),
    expired: t("Expired"),
    gone: t("Its conversation was deleted"),
  };
  return html`
    <p class="verdict ${outcomeOf(verdict).tone}" role="status">
      <${Icon} name=${verdict === "approved" ? "check" : "close"} /><strong>${words[verdict]}</strong> <span>${reason}</span>
    </p>
  `;
}
