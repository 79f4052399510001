// How the page says that something is loading, empty or wrong.
import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Icon, IconButton } from "./icon.js";

export function Spinner() {
  return html`<span class="spinner" aria-hidden="true"></span>`;
}

export function Notice({ tone = "bad", children }) {
  return html`
    <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
      <${Icon} name=${tone === "good" ? "check" : "alert"} />
      <div>${children}</div>
    </div>
  `;
}

export function Failure({ error, retry }) {
  if (!error) return null;
  return html`
    <${Notice}>${error.message} ${retry && html`<button class="link" onClick=${retry}>${t("Try again")}</button>`}<//>
  `;
}

export function Empty({ icon, title, children }) {
  return html`<div class="empty"><${Icon} name=${icon} /><strong>${title}</strong>${children}</div>`;
}

/** Shows what `useLoaded` gave: a spinner, the failure, or `children(value)`. */
export function Loaded({ from, children }) {
  if (from.error && from.value === undefined) return html`<${Failure} error=${from.error} retry=${from.reload} />`;
  if (from.value === undefined) return html`<div class="loading" role="status"><${Spinner} />${t("Loading…")}</div>`;
  return children(from.value);
}

export function Badge({ tone = "", children }) {
  return html`<span class="badge ${tone}">${children}</span>`;
}

const toasted = signal([]);
const dismiss = (error) => toasted.set(toasted.get().filter((each) => each !== error));

/** Reports a failure that has no place of its own on the page. */
export function toast(error) {
  toasted.set([...toasted.get().filter(({ message }) => message !== error.message), error]);
  setTimeout(() => dismiss(error), 10_000);
}

export function Toast() {
  const one = (error) => html`
    <div class="toast" role="alert">
      <span>${error.message}</span>
      <${IconButton} icon="close" label=${t("Close")} onClick=${() => dismiss(error)} />
    </div>
  `;
  return html`<div class="toasts">${toasted.use().map(one)}</div>`;
}
