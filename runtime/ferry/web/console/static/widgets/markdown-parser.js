// Markdown to markup. HTML in the source stays text.
import MarkdownIt from "../node_modules/markdown-it/dist/browser/markdown-it.esm.min.mjs";

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
const { escapeHtml } = parser.utils;

// CommonMark leaves "**注意：**内容" unbolded, because it expects a space beside punctuation. Chinese has none.
const CHINESE = /[\p{sc=Han}\u3000-\u303f\uff00-\uffef]/u;
parser.inline.State = class extends parser.inline.State {
  scanDelims(start, canSplitWord) {
    const run = super.scanDelims(start, canSplitWord);
    const sides = (this.src[start - 1] ?? " ") + (this.src[start + run.length] ?? " ");
    return canSplitWord && CHINESE.test(sides) && !/\s/.test(sides) ? { ...run, can_open: true, can_close: true } : run;
  }
};

const { rules } = parser.renderer;

// The source is not put in `src`: the page decides what may load.
rules.image = (tokens, index) =>
  `<img data-source="${escapeHtml(tokens[index].attrGet("src"))}" alt="${escapeHtml(tokens[index].content)}">`;

// The content security policy forbids the style attribute that would align a column.
rules.th_open = rules.td_open = (tokens, index) =>
  `<${tokens[index].tag} align="${tokens[index].attrGet("style")?.split(":")[1] ?? "left"}">`;

// Models break a line in a table cell with <br>, as Markdown has no other way.
rules.text = (tokens, index) => escapeHtml(tokens[index].content).replace(/&lt;br ?\/?&gt;/gi, "<br>");

export const toMarkup = (text) => parser.render(text);
export const decodeLink = (address) => parser.utils.lib.mdurl.decode(address, "");
