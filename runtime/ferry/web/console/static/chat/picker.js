// The list that "/" opens: skills, and the prompts of MCP servers.
import { api, url } from "../core/api.js";
import { useLoaded } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef, useState } from "../core/view.js";
import { openForm } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { Icon } from "../widgets/icon.js";
import { toast } from "../widgets/notice.js";

/** Returns the `list` to draw, the `aria` attributes of the text box, and `onKey`, which says whether it used the key. */
export function usePicker(text, setText) {
  // A Chinese input method types "、" or "／" for the slash key.
  const typed = /^[/、／]([^\s/]*)$/.exec(text)?.[1].toLowerCase();
  const wanted = typed !== undefined;
  const skills = useLoaded(async () => (wanted ? api.get("skills") : undefined), [wanted]);
  const prompts = useLoaded(async () => (wanted ? api.get("prompts") : undefined), [wanted]);
  const [moved, setMoved] = useState({});
  const [dismissed, setDismissed] = useState(null);
  if (!wanted || text === dismissed || !skills.value) return { onKey: () => false };

  const all = [...skills.value, ...(prompts.value ?? [])];
  const named = all.filter(({ name, title = "" }) => `${name} ${title}`.toLowerCase().includes(typed));
  const entries = [...new Set([...named, ...all.filter(({ description }) => description?.toLowerCase().includes(typed))])];
  if (!entries.length) {
    return { onKey: () => false, list: html`<p class="picker muted" role="status">${t("No skill or prompt matches.")}</p>` };
  }
  const active = moved.text === text ? moved.index : 0;
  const move = (by) => setMoved({ text, index: (active + by + entries.length) % entries.length });
  const pick = (entry) => (entry.server ? fillPrompt(entry, setText) : setText(`/${entry.name} `));
  const keys = {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Enter: () => pick(entries[active]),
    Tab: () => pick(entries[active]),
    Escape: () => setDismissed(text),
  };
  return {
    list: html`<${List} entries=${entries} active=${active} pick=${pick} />`,
    aria: { "aria-controls": "picker", "aria-autocomplete": "list", "aria-activedescendant": `picker-${active}` },
    onKey(key) {
      keys[key]?.();
      return key in keys;
    },
  };
}

function List({ entries, active, pick }) {
  const list = useRef();
  useLayoutEffect(() => void list.current.children[active]?.scrollIntoView({ block: "nearest" }), [active]);
  const option = (entry, index) => html`
    <li id="picker-${index}" role="option" aria-selected=${index === active} onClick=${() => pick(entry)}>
      <${Icon} name=${entry.server ? "message" : "skill"} />
      <strong>${entry.title ?? entry.name}</strong>
      <span>${entry.description}</span>
      <small>${entry.server ?? `/${entry.name}`}</small>
    </li>
  `;
  return html`
    <ul ref=${list} id="picker" class="picker" role="listbox" tabindex="0" aria-label=${t("Skills and prompts")}>
      ${entries.map(option)}
    </ul>
  `;
}

/** A server wrote the prompt's text, so it goes into the box, where its sender reads it first. */
function fillPrompt({ server, name, arguments: parameters }, setText) {
  async function action(fields) {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
    setText((await api.post(url`prompts/${server}/${name}`, { arguments: given })).text);
  }
  const field = (each) => html`<${Field} label=${each.name} name=${each.name} hint=${each.description} required=${each.required} />`;
  if (parameters.length) openForm({ title: name, submit: t("Insert"), action }, parameters.map(field));
  else action({}).catch(toast);
}
