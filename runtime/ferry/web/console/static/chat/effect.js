// What a call that waits will do, in the reader's words.
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { ScheduleFacts } from "../schedules/facts.js";
import { visible } from "./arguments.js";
import { isKnown, labelOf } from "./tool-labels.js";

function inWords({ kind, values, text }, tool) {
  const words = {
    create_file: t("Create the file {path}.", values),
    change_file: t("Change the file {path}.", values),
    replace_file: t("Write the file {path}, in place of all that it holds now. The change cannot be shown.", values),
    edit_file: t("Change the file {path}. The change cannot be shown.", values),
    move_file: t("Move {source} to {destination}.", values),
    create_folder: t("Create the folder {path}.", values),
    command: t("Run a command in your workspace."),
    open_page: t("Open a page of {site} in your browser.", values),
    click: t("Click {element} on {site}.", values),
    type: t("Type into {element} on {site}.", values),
    type_and_submit: t("Type into {element} on {site}, and submit it.", values),
    fill_form: t("Fill in a form on {site}.", values),
    sign_in: t("Sign in to {site} with the password that you stored for it.", values),
    upload: t("Send your files to {site}: {paths}.", values),
    browse: t("Act in your browser on {site}.", values),
    tool: labelOf(tool),
    remember: t("Change your memory, which comes with your every conversation."),
    schedule: t("Make a schedule."),
    remove_schedule: t("Remove the schedule “{text}”.", values),
  };
  return words[kind] ?? text;
}

export function Effect({ effect, tool }) {
  if (!effect) return null;
  return html`
    <p class="effect">${visible(inWords(effect, tool))}</p>
    ${effect.kind === "tool" && !isKnown(tool) && html`<p class="muted">${visible(effect.values.description)}</p>`}
    ${effect.kind === "schedule" && html`<${ScheduleFacts} schedule=${effect.values} />`}
    ${effect.diff && html`<${Diff} text=${effect.diff} />`}
  `;
}

function Diff({ text }) {
  const line = (content) => {
    if (content[0] === "+") return html`<ins>${visible(content)}</ins>`;
    if (content[0] === "-") return html`<del>${visible(content)}</del>`;
    if (content[0] === "@") return html`<span class="muted">${t("From line {number}", { number: content.match(/\d+/)[0] })}</span>`;
    if (content[0] === "…") return html`<span class="muted">${t("More lines are not shown: {counts}", { counts: content.slice(2) })}</span>`;
    return html`<span>${visible(content)}</span>`;
  };
  return html`<pre class="diff" tabindex="0" role="group" aria-label=${t("The change")}>${text.split("\n").map(line)}</pre>`;
}
