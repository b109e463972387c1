import { svg } from "./dom.js";

const ring = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2Z";

/** @type {Record<string, string>} Strokes on a 16 by 16 grid. */
const PATHS = {
  runs: "M2.5 4h7M5.5 8h8M3.5 12h6",
  inbox: "M2 9l2-6h8l2 6v4H2V9Zm0 0h3.5l1 1.5h3l1-1.5H14",
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.5 3.5L13 4.5",
  resume: "M5 3l8 5-8 5V3Z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  suspend: "M8 2v12M2.8 5l10.4 6M13.2 5L2.8 11",
  cancel: "M4 4h8v8H4V4Z",
  edit: "M3 13l.6-3L11 2.6 13.4 5 6 12.4 3 13Z",
  fork: "M4.5 2.5v11M11.5 2.5v2c0 3.5-7 2.5-7 6",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  trash: "M3 4.5h10M6.5 2.5h3M4.5 4.5l.5 9h6l.5-9",
  more: "M3.2 8h.3M7.85 8h.3M12.5 8h.3",
  theme: `${ring}M8 2v12M8 5h4.8M8 8h6M8 11h4.8`,
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM3 13.5c.5-4.5 9.5-4.5 10 0",
  alert: `${ring}M8 5v3.5M8 11v.1`,
  timer: `${ring}M8 5v3l2 1.5`,
  message: "M2.5 3h11v8H7l-3 2.5V11H2.5V3Z",
  model: "M8 2c.6 3.5 2.5 5.4 6 6-3.5.6-5.4 2.5-6 6-.6-3.5-2.5-5.4-6-6 3.5-.6 5.4-2.5 6-6Z",
  tool: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  step: "M8 3l5 5-5 5-5-5 5-5Z",
  chain: "M6 2h4v3.5H6V2ZM2 10.5h4V14H2v-3.5ZM10 10.5h4V14h-4v-3.5ZM8 5.5V8M4 10.5V8h8v2.5",
  flow: "M2.5 4H10a2 2 0 0 1 0 4H6a2 2 0 0 0 0 4h7.5M11.5 10l2 2-2 2",
};

/** @type {Record<string, string>} */
const ALIKE = { agent: "model", human: "person", ask: "person", question: "person", llm: "model" };

/** @param {string} name */
export function icon(name) {
  const d = PATHS[ALIKE[name] ?? name] ?? PATHS.step;
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d }));
}
