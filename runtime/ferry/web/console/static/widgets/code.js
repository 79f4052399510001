import { html, useMemo } from "../core/view.js";
import highlighter from "../node_modules/@highlightjs/cdn-assets/es/highlight.min.js";
import { CopyButton } from "./copy.js";
import { sanitised } from "./sanitise.js";

// Colouring takes long enough to be felt beyond this many characters.
const MOST_COLOURED = 20_000;

export function Code({ text, language = "", label = language }) {
  const content = useMemo(() => {
    if (text.length > MOST_COLOURED || !highlighter.getLanguage(language)) return text;
    return sanitised(highlighter.highlight(text, { language }).value);
  }, [text, language]);
  return html`
    <div class="code">
      <div class="code-bar"><span>${label}</span><${CopyButton} text=${text} /></div>
      <pre tabindex="0"><code>${content}</code></pre>
    </div>
  `;
}
