import { html } from "../core/view.js";

/** A list of records. `columns` holds [heading, row => cell]; on a phone each row becomes a card. */
export function Table({ label, columns, rows }) {
  const cells = (row) => columns.map(([heading, cell]) => html`<td data-heading=${heading}><div>${cell(row)}</div></td>`);
  return html`
    <table class="records" aria-label=${label}>
      <thead>
        <tr>${columns.map(([heading]) => (heading ? html`<th scope="col">${heading}</th>` : html`<td></td>`))}</tr>
      </thead>
      <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
    </table>
  `;
}
