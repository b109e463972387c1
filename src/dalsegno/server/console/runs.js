// The live list of runs. Its filters are in the address, so a view of it can be kept and shared.

import { get, link, repeat } from "./api.js";
import { h, keyed, region } from "./dom.js";
import { ago, duration } from "./format.js";
import { icon } from "./icons.js";
import { asking } from "./inbox.js";
import { startRun } from "./start.js";
import { button, empty, loading, notice, pill, runLink } from "./widgets.js";

const ASKABLE = ["waiting", "running"]; // one branch can ask while the others work
const PAGE = 50;
const ENDED = ["finished", "failed", "cancelled"];

/** @type {Record<string, string[]>} */
const GROUPS = {
  All: [],
  Active: ["queued", "running"],
  Waiting: ["waiting"],
  Stopped: ["suspended", "paused", "orphaned"],
  Finished: ["finished"],
  Failed: ["failed"],
  Cancelled: ["cancelled"],
};

/** @param {Program[]} programs @param {URLSearchParams} filters @param {AbortSignal} signal */
export function runsPage(programs, filters, signal) {
  /** @type {string[]} The last run of each page before this one. */
  let cursors = [];

  /** @param {string} name @param {string} value */
  function filter(name, value) {
    if (value) filters.set(name, value);
    else filters.delete(name);
    history.replaceState(null, "", filters.size ? `#/runs?${filters}` : "#/runs");
    turnTo([]);
  }
  function turnTo(/** @type {string[]} */ pages) {
    cursors = pages;
    link.dispatchEvent(new Event("acted"));
  }

  const group = filters.get("show") ?? "All";
  const groups = Object.keys(GROUPS).map((name) => {
    const onchange = () => filter("show", name === "All" ? "" : name);
    return h("label", {}, h("input", { type: "radio", name: "show", checked: name === group, onchange }), name);
  });
  const names = new Set([...programs.map(({ name }) => name), filters.get("program") ?? ""]);
  const program = h(
    "select",
    { "aria-label": "Program", onchange: () => filter("program", program.value) },
    h("option", { value: "" }, "All programs"),
    [...names].map((name) => name && h("option", { value: name, selected: name === filters.get("program") }, name)),
  );
  const session = h("input", {
    type: "search",
    placeholder: "Session",
    "aria-label": "Session",
    value: filters.get("session"),
    oninput: () => filter("session", session.value.trim()),
  });

  const asks = (/** @type {Summary} */ run) => asking.runs?.some(({ id }) => id === run.id) ?? false;
  const [body, message, paging] = [h("tbody"), h("div", {}, loading()), h("div", "centred")];
  const [setMessage, setPaging] = [region(message), region(paging)];
  const setRows = keyed(
    body,
    (/** @type {Summary} */ run) => [run.id, `${run.status} ${asks(run)} ${ENDED.includes(run.status) && run.updated}`],
    (run) => row(run, programs.find(({ name }) => name === run.program)?.kind ?? "step", asks(run)),
  );
  const columns = ["Run", "Status", "Session", "Started", "Took"].map((name) => h("th", { scope: "col" }, name));
  const table = h(
    "table",
    { class: "runs", hidden: true, onkeydown: walk },
    h("thead", {}, h("tr", {}, columns)),
    body,
  );
  const start = () => startRun(programs, { program: filters.get("program") });

  async function refresh() {
    const query = new URLSearchParams({ limit: `${PAGE + 1}` });
    for (const status of GROUPS[filters.get("show") ?? "All"] ?? []) query.append("status", status);
    for (const name of ["program", "session"]) if (filters.get(name)) query.set(name, filters.get(name) ?? "");
    if (cursors.length) query.set("before", cursors.at(-1) ?? "");
    /** @type {Summary[]} */
    const runs = await get(`runs?${query}`, signal);
    setRows(runs.slice(0, PAGE));
    table.hidden = !runs.length;
    setMessage(`${table.hidden} ${filters.size}`, () => {
      if (runs.length) return null;
      if (filters.size) return empty("runs", "No runs match", "Try another status, program or session.");
      const first = button("Start a run", start, { icon: "plus", look: "primary" });
      return empty("runs", "No runs yet", "Runs appear here as they start, from any process on this store.", first);
    });
    const last = runs.length > PAGE ? runs[PAGE - 1]?.id : undefined;
    setPaging(`${cursors.length} ${last}`, () => [
      cursors.length > 0 && button("Newer", () => turnTo(cursors.slice(0, -1))),
      last && button("Older", () => turnTo([...cursors, last])),
    ]);
  }
  repeat(refresh, (error) => (cursors.pop(), setMessage(error.message, () => notice("failed", error.message))), signal);

  return h(
    "div",
    "page",
    h("header", "heading", h("h1", {}, "Runs")),
    h(
      "div",
      "filters",
      h("div", { class: "segments", role: "radiogroup", "aria-label": "Status" }, groups),
      program,
      session,
    ),
    h("div", "card", table, message),
    paging,
  );
}

/** @param {Summary} run @param {string} kind @param {boolean} asks */
function row(run, kind, asks) {
  const name = h("a", { href: runLink(run.id) }, icon(kind), h("b", {}, run.program), h("span", "mono muted", run.id));
  const took = ENDED.includes(run.status) && duration(Date.parse(run.updated) - Date.parse(run.created));
  return h(
    "tr",
    {},
    h("td", {}, name),
    h("td", {}, asks && ASKABLE.includes(run.status) ? pill("waiting", "Needs an answer") : pill(run.status)),
    h("td", "muted", run.session),
    h("td", "muted", ago(run.created)),
    h("td", "muted", took),
  );
}

/** @param {KeyboardEvent} event */
function walk(event) {
  const here = /** @type {HTMLElement} */ (event.target).closest("tr");
  const there = { ArrowDown: here?.nextElementSibling, ArrowUp: here?.previousElementSibling }[event.key];
  if (!there) return;
  event.preventDefault();
  there.querySelector("a")?.focus();
}
