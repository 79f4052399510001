import { api, query } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { useLive } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";

const PAGE = 50;

export function Feedback() {
  const [starts, setStarts] = useState([]); // The `before` of each page turned to, the one shown first.
  const ratings = useLive(() => api.get(`ratings?${query({ before: starts[0], limit: PAGE + 1 })}`, 20), [starts]);
  const show = (list) => html`
    ${list.length ? list.slice(0, PAGE).map((rating) => html`<${Complaint} key="${rating.conversation}.${rating.task}" ...${rating} />`) : html`<${Empty} icon="good" title=${t("No answer was marked bad")} />`}
    <div class="buttons">
      ${starts.length > 0 && html`<button class="button" onClick=${() => setStarts(starts.slice(1))}>${t("Newer")}</button>`}
      ${list.length > PAGE && html`<button class="button" onClick=${() => setStarts([list[PAGE - 1].at, ...starts])}>${t("Older")}</button>`}
    </div>
  `;
  return html`
    <${Section} title=${t("Feedback")} about=${t("The answers that people marked bad, newest first.")}>
      <${Loaded} from=${ratings}>${show}<//>
    <//>
  `;
}

function Complaint({ conversation, user, at, comment, question, answer, model }) {
  const facts = [[t("Comment"), comment], [t("Question"), question], [t("Answer"), answer], [t("Model"), model]];
  return html`
    <div class="card" role="group" aria-label=${user}>
      <header><h3>${user}</h3><a href="#/c/${conversation}">${t("Open the conversation")}</a></header>
      <small class="muted">${dateTime(at)}</small>
      <dl class="facts">${facts.map(([term, value]) => value && html`<dt>${term}</dt><dd class="written">${value}</dd>`)}</dl>
    </div>
  `;
}
