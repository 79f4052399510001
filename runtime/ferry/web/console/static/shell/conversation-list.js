import { api, query, url } from "../core/api.js";
import { listChanged, listVersion, pulse } from "../core/pulse.js";
import { useLoaded, useSettled } from "../core/requests.js";
import { go, route } from "../core/route.js";
import { t } from "../core/translate.js";
import { html, useEffect, useState } from "../core/view.js";
import { confirmDeletion, openForm } from "../widgets/dialog.js";
import { Field, Search } from "../widgets/form.js";
import { IconButton } from "../widgets/icon.js";
import { Badge, Loaded } from "../widgets/notice.js";

const PAGE = 100;

export const titleOf = (conversation) => conversation?.title || t("New conversation");

export function ConversationList() {
  const [typed, setTyped] = useState("");
  const search = useSettled(typed);
  const [pages, setPages] = useState(1);
  const conversations = useLoaded(() => newest(search, pages), [search, pages, listVersion.use()]);
  useEffect(() => void (conversations.error && conversations.refresh()), [pulse.use()]);
  const show = (list) => {
    if (!list.length) return html`<p class="muted">${search ? t("Nothing matches.") : t("Your conversations will appear here.")}</p>`;
    return [...new Set(list.map(age))].map((group) => {
      const members = list.filter((conversation) => age(conversation) === group);
      return html`<h2>${group}</h2><ul key=${group}>${members.map((each) => html`<${Row} key=${each.id} conversation=${each} />`)}</ul>`;
    });
  };
  return html`
    <${Search} label=${t("Search conversations")} onSearch=${setTyped} />
    <div class="conversations">
      <${Loaded} from=${conversations}>${show}<//>
      ${conversations.value?.length === pages * PAGE && html`<button class="quiet" onClick=${() => setPages(pages + 1)}>${t("Show more")}</button>`}
    </div>
  `;
}

async function newest(search, pages) {
  const list = [];
  for (let page = 0; page < pages && list.length === page * PAGE; page++) {
    list.push(...(await api.get(`conversations?${query({ search, limit: PAGE, before: list[list.length - 1]?.updated })}`)));
  }
  return list;
}

function age({ updated }) {
  const daysBeforeToday = (new Date().setHours(0, 0, 0, 0) - updated * 1000) / 86_400_000;
  if (daysBeforeToday <= 0) return t("Today");
  if (daysBeforeToday <= 1) return t("Yesterday");
  return daysBeforeToday <= 7 ? t("Last 7 days") : t("Earlier");
}

function Row({ conversation }) {
  const current = route.use()[1] === conversation.id;
  const name = titleOf(conversation);
  const path = url`conversations/${conversation.id}`;
  const save = async ({ title }) => void (title !== name && (await api.patch(path, { title }).then(listChanged)));
  const rename = () =>
    openForm(
      { title: t("Rename conversation"), submit: t("Save"), action: save },
      html`<${Field} label=${t("Title")} name="title" defaultValue=${name} autocomplete="off" required />`,
    );
  async function remove() {
    await api.delete(path);
    if (current) go("#/", { replace: true });
    listChanged();
  }
  const consequence = t("“{name}” will be deleted for good, with its files under results/. Other files stay in your workspace.", { name });
  const confirm = () => confirmDeletion({ title: t("Delete conversation"), consequence, action: remove });
  return html`
    <li class=${current ? "current" : ""}>
      <a href="#/c/${conversation.id}" title=${name} aria-current=${current}>${name}</a>
      ${conversation.status === "waiting" && html`<${Badge} tone="warn">${t("Waiting")}<//>`}
      <${IconButton} icon="edit" label=${t("Rename {name}", { name })} onClick=${rename} />
      <${IconButton} icon="trash" label=${t("Delete {name}", { name })} onClick=${confirm} />
    </li>
  `;
}
