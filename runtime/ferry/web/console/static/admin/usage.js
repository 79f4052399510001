import { query } from "../core/api.js";
import { number } from "../core/format.js";
import { useGet } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Choice } from "../widgets/form.js";
import { Icon } from "../widgets/icon.js";
import { Empty, Loaded } from "../widgets/notice.js";
import { Section } from "../widgets/section.js";
import { Table } from "../widgets/table.js";
import { DailyChart, Share, tokensOf } from "./usage-chart.js";

const FIRST_ROWS = 20;

export function Usage() {
  return html`<${Loaded} from=${useGet("usage/today")}>${({ day }) => html`<${Figures} today=${day} />`}<//>`;
}

/** The days of each period, counted from the site's own date. */
function daysOf(period, today) {
  const [year, month, day] = today.split("-").map(Number);
  const [first, end] = {
    today: [[month, day], [month, day + 1]],
    week: [[month, day - 6], [month, day + 1]],
    thirty: [[month, day - 29], [month, day + 1]],
    month: [[month, 1], [month, day + 1]],
    lastMonth: [[month - 1, 1], [month, 1]],
    ninety: [[month, day - 89], [month, day + 1]],
  }[period].map(([inMonth, onDay]) => Date.UTC(year, inMonth - 1, onDay));
  const named = (time) => new Date(time).toISOString().slice(0, 10);
  const days = Array.from({ length: (end - first) / 86_400_000 }, (_, later) => named(first + later * 86_400_000));
  return { days, span: query({ since: days[0], until: named(end) }) };
}

function Figures({ today }) {
  const [period, setPeriod] = useState("thirty");
  const [by, setBy] = useState("group");
  const { days, span } = daysOf(period, today);
  const periods = { today: t("Today"), week: t("Last 7 days"), thirty: t("Last 30 days"), ninety: t("Last 90 days"), month: t("This month"), lastMonth: t("Last month") };
  const kinds = { group: t("Group"), user: t("User"), model: t("Model") };
  const about = by === "group" && t("Someone in two groups counts in both.");
  const exported = html`<a class="button" href="api/usage.csv?${span}" download="ferry-usage.csv"><${Icon} name="download" />${t("Export")}</a>`;
  return html`
    <${Section} title=${t("Usage")} about=${t("Every request to a model, from the agent and from other clients.")} tools=${exported}>
      <div class="fields">
        <${Choice} label=${t("Period")} value=${period} options=${periods} onChange=${setPeriod} />
        <${Choice} label=${t("Break down by")} value=${by} options=${kinds} onChange=${setBy} />
      </div>
      <${Days} key=${span} days=${days} span=${span} />
    <//>
    <${Section} title=${{ group: t("By group"), user: t("By user"), model: t("By model") }[by]} about=${about}>
      <${Ranking} key=${by + span} path="usage?by=${by}&${span}" heading=${kinds[by]} amount=${tokensOf} figures=${tokenFigures()} />
    <//>
    <${Section} title=${t("Skills")} about=${t("A use has failed if its task or one of its scripts did.")}>
      <${Ranking} key=${span} path="uses?by=skill&${span}" heading=${t("Skill")} amount=${usesOf} figures=${useFigures()} />
    <//>
    <${Section} title=${t("Tools")}>
      <${Ranking} key=${span} path="uses?by=tool&${span}" heading=${t("Tool")} amount=${usesOf} figures=${useFigures()} />
    <//>
  `;
}

const usesOf = (row) => row.uses;
const useFigures = () => [[t("Uses"), "uses"], [t("Failures"), "failed"]];
const tokenFigures = () => [[t("Requests"), "requests"], [t("Failures"), "failed"], [t("Prompt tokens"), "prompt_tokens"], [t("Reply tokens"), "completion_tokens"]];

function Days({ days, span }) {
  function show(rows) {
    const sum = (key) => rows.reduce((total, row) => total + row[key], 0);
    return html`
      <dl class="totals">${tokenFigures().map(([term, key]) => html`<div><dt>${term}</dt><dd>${number(sum(key))}</dd></div>`)}</dl>
      ${rows.length > 0 && days.length > 1 && html`<${DailyChart} days=${days} rows=${rows} />`}
      ${sum("estimated") > 0 && html`<small class="muted">${t("Requests whose tokens are estimated, since their model's server gave no count: {count}", { count: number(sum("estimated")) })}</small>`}
    `;
  }
  return html`<${Loaded} from=${useGet(`usage?by=day&${span}`)}>${show}<//>`;
}

function Ranking({ path, heading, amount, figures }) {
  const [all, setAll] = useState(false);
  function show(rows) {
    if (!rows.length) return html`<${Empty} icon="search" title=${t("Nothing in this period.")} />`;
    const columns = [
      [heading, (row) => html`<p class="name">${nameOf(row.name)}</p><${Share} of=${amount(row) / amount(rows[0])} />`],
      ...figures.map(([term, key]) => [term, (row) => number(row[key])]),
    ];
    return html`
      <div class="ranking"><${Table} label=${heading} columns=${columns} rows=${all ? rows : rows.slice(0, FIRST_ROWS)} /></div>
      ${!all && rows.length > FIRST_ROWS && html`<div class="buttons"><button class="button" onClick=${() => setAll(true)}>${t("Show all {count}", { count: rows.length })}</button></div>`}
    `;
  }
  return html`<${Loaded} from=${useGet(path)}>${show}<//>`;
}

function nameOf(name) {
  if (name === "(ferry)") return t("Ferry's own checks");
  if (name === "(none)") return t("In no group");
  return name.endsWith(" (removed)") ? t("{name} (removed)", { name: name.slice(0, -" (removed)".length) }) : name;
}
