import { route } from "../core/route.js";
import { signal } from "../core/signal.js";
import { t } from "../core/translate.js";
import { html, useId, useLayoutEffect, useRef } from "../core/view.js";
import { keepFocusNear } from "./focus.js";
import { Form } from "./form.js";
import { IconButton } from "./icon.js";

const shown = signal(null);

/** Shows a dialog in place of any other. */
export const openDialog = shown.set;
export const closeDialog = () => shown.set(null);

/** A dialog belongs to its page and its user, and closes when either changes. */
export function Dialogs() {
  useLayoutEffect(() => closeDialog, [route.use()]);
  return shown.use();
}

export function Dialog({ title, wide = false, tools, children }) {
  const dialog = useRef();
  const id = useId();
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element.showModal();
    element.querySelector("input")?.select();
    element.querySelector("input, textarea")?.focus();
    return () => {
      element.close(); // gives the focus back to what opened it
      keepFocusNear(opener);
    };
  }, []);
  return html`
    <dialog ref=${dialog} class=${wide ? "wide" : ""} aria-labelledby=${id} onCancel=${closeDialog}>
      <header>
        <h2 id=${id}>${title}</h2>
        ${tools}
        <${IconButton} icon="close" label=${t("Close")} onClick=${closeDialog} />
      </header>
      ${children}
    </dialog>
  `;
}

/** A form in a dialog. It closes once `action` succeeds, giving way to the dialog that `action` returns, if any. */
export function openForm({ title, action, ...form }, fields) {
  const cancel = html`<button type="button" class="button" onClick=${closeDialog}>${t("Cancel")}</button>`;
  const act = async (values) => openDialog(await action(values));
  openDialog(html`<${Dialog} title=${title}><${Form} ...${form} action=${act} cancel=${cancel}>${fields}<//><//>`);
}

export function confirmDeletion({ title, consequence, action }) {
  openForm({ title, action, submit: t("Delete"), danger: true }, html`<p>${consequence}</p>`);
}
