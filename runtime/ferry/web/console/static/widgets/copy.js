import { t } from "../core/translate.js";
import { html, useState } from "../core/view.js";
import { Dialog } from "./dialog.js";
import { IconButton } from "./icon.js";

/** Browsers withhold `navigator.clipboard` over plain HTTP; the copy command works everywhere. */
export function copy(text) {
  function fill(event) {
    event.preventDefault();
    event.clipboardData.setData("text/plain", text);
  }
  document.addEventListener("copy", fill);
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
}

export function CopyButton({ text, label = t("Copy") }) {
  const [copied, setCopied] = useState(false);
  function onClick() {
    copy(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return html`<${IconButton} icon=${copied ? "check" : "copy"} label=${copied ? t("Copied") : label} onClick=${onClick} />`;
}

/** Shows a key or a link that the service will not give again. */
export function SecretDialog({ title, secret, children }) {
  return html`
    <${Dialog} title=${title}>
      <p>${children}</p>
      <div class="secret"><code>${secret}</code><${CopyButton} text=${secret} /></div>
    <//>
  `;
}
