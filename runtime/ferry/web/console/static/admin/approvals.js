import { Approval } from "../chat/approval.js";
import { api, url } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useLive } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useRef } from "../core/view.js";
import { Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";

export function Approvals() {
  const seen = useRef(new Map()).current;
  const cards = useLive(() => update(seen), []);
  const card = ({ id, tool, user, expires, conversation, effect, decision, can_cover: canCover, arguments: values }) => {
    const about = html`<a href="#/c/${conversation}">${t("For {user}, until {time}", { user, time: dateTime(expires) })}</a>`;
    return html`<${Approval} key=${id} id=${id} tool=${tool} values=${values} effect=${effect} canCover=${canCover} about=${about} decision=${decision} onDecided=${cards.reload} />`;
  };
  const show = (list) => html`
    ${list.map(card)}
    ${list.every(({ decision }) => decision) && html`<${Empty} icon="shield" title=${t("Nothing is waiting")} />`}
  `;
  return html`
    <${Section} title=${t("Approvals")} about=${t("Everyone’s calls that wait for a decision.")}>
      <${Loaded} from=${cards}>${show}<//>
    <//>
  `;
}

/** New cards go to the end. One that no longer waits keeps its place, and gets its decision. */
async function update(seen) {
  const waiting = await api.get("approvals?all=true", 20);
  for (const approval of waiting) if (!seen.has(approval.id)) seen.set(approval.id, approval);
  const settled = [...seen.values()].filter(({ id, decision }) => !decision && !waiting.some((each) => each.id === id));
  const gone = (error) => (error.type === "not_found" ? { verdict: "gone" } : Promise.reject(error));
  for (const approval of settled) {
    seen.set(approval.id, { ...approval, decision: await api.get(url`approvals/${approval.id}`, 20).catch(gone) });
  }
  return [...seen.values()];
}
