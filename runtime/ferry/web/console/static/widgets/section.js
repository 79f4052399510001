import { html } from "../core/view.js";

export function Section({ title, about, tools, children }) {
  return html`
    <section class="section" aria-label=${title}>
      <header>
        <div><h2>${title}</h2>${about && html`<p class="muted">${about}</p>`}</div>
        ${tools}
      </header>
      ${children}
    </section>
  `;
}
