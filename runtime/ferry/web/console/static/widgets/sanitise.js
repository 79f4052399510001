import { html } from "../core/view.js";
import purifier from "../node_modules/dompurify/dist/purify.es.mjs";

const ALLOWED = {
  ALLOWED_TAGS: "a blockquote br code em h1 h2 h3 h4 h5 h6 hr img li ol p pre s span strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "alt", "class", "data-source", "href", "start"],
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

/**
 * Markup as Preact elements, with nothing that runs or loads. `special` maps a tag to a function of (element, children)
 * that draws it instead. Going through Preact means that a growing answer keeps its selection and scroll positions.
 */
export function sanitised(markup, special = {}) {
  function convert(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    const children = [...node.childNodes].map(convert);
    if (node.localName in special) return special[node.localName](node, children);
    const attributes = Object.fromEntries([...node.attributes].map(({ name, value }) => [name, value]));
    return html`<${node.localName} ...${attributes}>${children}<//>`;
  }
  return [...purifier.sanitize(markup, ALLOWED).childNodes].map(convert);
}
