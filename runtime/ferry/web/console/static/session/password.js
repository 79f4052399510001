import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Field } from "../widgets/form.js";

export function NewPasswordFields() {
  const input = { type: "password", autocomplete: "new-password", required: true, minlength: 8, maxlength: 256 };
  return html`
    <${Field} label=${t("New password")} hint=${t("At least 8 characters.")} name="password" ...${input} />
    <${Field} label=${t("Repeat the password")} name="repeated" ...${input} />
  `;
}

export function newPassword({ password, repeated }) {
  if (password !== repeated) throw new Error(t("The two passwords differ."));
  return password;
}
