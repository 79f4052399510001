import { html } from "../core/view.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a grid of 24.
const PATHS = {
  again: "M19.5 12a7.5 7.5 0 1 1-2.4-5.5M17.5 3v4h-4",
  alert: `${circle(12, 12, 9)}M12 7.5v5.5M12 16.5v.01`,
  attach: "M19.5 11.5l-7.3 7.3a4.8 4.8 0 0 1-6.8-6.8l7.6-7.6a3.2 3.2 0 0 1 4.5 4.5l-7.4 7.4a1.6 1.6 0 0 1-2.3-2.3l6.7-6.7",
  back: "M19 12H5M11 6l-6 6 6 6",
  bad: "M16 13.5v-9h4v9zM16 13.5l-4 7a2.3 2.3 0 0 1-2.3-2.7l.5-3.3H6a2 2 0 0 1-2-2.4l1.2-6a2 2 0 0 1 2-1.6H16",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9.5 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  code: "M8.5 7L3.5 12l5 5M15.5 7l5 5-5 5",
  copy: "M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2zM5 15a2 2 0 0 1-1-2V6a2 2 0 0 1 2-2h7a2 2 0 0 1 2 1",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19.5h14",
  edit: "M4.5 19.5l1-4.5L16 4.5a2.1 2.1 0 0 1 3.5 3.5L9 18.5zM14 6.5l3.5 3.5",
  file: "M13.5 3.5H7a2 2 0 0 0-2 2v13a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9zM13.5 3.5V9H19",
  folder: "M3.5 7a2 2 0 0 1 2-2h3.7l2 2.5h7.3a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2h-13a2 2 0 0 1-2-2z",
  good: "M8 10.5v9H4v-9zM8 10.5l4-7a2.3 2.3 0 0 1 2.3 2.7l-.5 3.3H18a2 2 0 0 1 2 2.4l-1.2 6a2 2 0 0 1-2 1.6H8",
  history: `${circle(12, 12, 8.5)}M12 7.5V12l3 2`,
  image: `M6 4h12a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM5 19l9.5-8 5.5 5${circle(9, 9, 1)}`,
  key: `${circle(8, 15.5, 4)}M11 12.5l8.5-8.5M16.5 7l2.5 2.5`,
  menu: "M4 7h16M4 12h16M4 17h10",
  message: "M6 4.5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7l-4 3.5v-3.5H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2z",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l2.5-7 5 14 2.5-7h4",
  search: `${circle(11, 11, 6.5)}M16 16l4 4`,
  send: "M12 19V5M6 11l6-6 6 6",
  settings: `M4 7.5h9M18 7.5h2M4 16.5h2M11 16.5h9${circle(15.5, 7.5, 2.5)}${circle(8.5, 16.5, 2.5)}`,
  shield: "M12 3.5l7 2.5v5.5c0 4.5-3 7.5-7 9-4-1.5-7-4.5-7-9V6z",
  skill: "M12 3.5q1.2 7.3 8.5 8.5-7.3 1.2-8.5 8.5-1.2-7.3-8.5-8.5 7.3-1.2 8.5-8.5z",
  stop: "M8 8h8v8H8zM10 10h4v4h-4zM12 10v4",
  tool: "M13 3.5L5.5 13.5H11l-.5 7 8-10.5H12.5z",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 12.5h9l1-12.5",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M5 19.5h14",
};

export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
}

export function IconButton({ icon, label, ...rest }) {
  return html`
    <button type="button" class="icon-button" title=${label} aria-label=${label} ...${rest}>
      <${Icon} name=${icon} />
    </button>
  `;
}
