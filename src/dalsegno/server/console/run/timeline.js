// Every step as a bar on one axis of time. Only the rows in view exist, so a long run costs no more than a short one.

import { fill, h, keyed, oncePerFrame } from "../dom.js";
import { capital, duration } from "../format.js";
import { icon } from "../icons.js";
import { empty } from "../widgets.js";
import { ENDED } from "./model.js";

/** @import { RunModel, Step } from "./model.js" */

const ROW = 32; // pixels, as in the style sheet
const SPARE_ROWS = 8;
const IDLE_SHARE = 0.18; // of the working time, the most that one pause takes up: it may have lasted for days
const MAX_BANDS = 200;

/** Where each moment falls, from 0 to 100. @param {RunModel} model */
function axisOf(model) {
  const spans = model.spans.map(({ status, from, to }) => ({
    status,
    from,
    length: Math.max((to ?? model.now) - from, 0),
  }));
  const working = spans.reduce((sum, { status, length }) => sum + (status === "running" ? length : 0), 0) || 1;
  let total = 0;
  const parts = spans.map((span) => {
    const width = span.status === "running" ? span.length : Math.min(span.length, working * IDLE_SHARE);
    return { ...span, width, left: (total += width) - width };
  });
  const place = (/** @type {number} */ time) => {
    const part = parts.findLast(({ from }) => from <= time);
    if (!part || !total) return 0;
    return (100 * (part.left + part.width * Math.min((time - part.from) / (part.length || 1), 1))) / total;
  };
  return { parts, place };
}

/** @param {Step[]} steps @returns {Step[]} each followed by those inside it */
const inOrder = (steps) => steps.flatMap((step) => (step.children.length ? [step, ...inOrder(step.children)] : step));

/** @param {RunModel} model @param {(step: Step) => void} select @param {() => Step | null} selected */
export function timelineView(model, select, selected) {
  const [ruler, bands] = [h("div", "track ruler"), h("div", "track")];
  const search = h("input", {
    type: "search",
    placeholder: "Filter steps",
    "aria-label": "Filter steps",
    oninput: update,
  });
  const list = h("div", { class: "rows", role: "listbox", tabindex: 0, "aria-label": "Steps", onkeydown: walk });
  const blank = h("div");
  const element = h(
    "div",
    { class: "scroller timeline", onscroll: oncePerFrame(update) },
    h("div", "lane head", search, ruler),
    h("div", "sheet", h("div", "lane bands", h("span"), bands), list),
    blank,
  );
  let axis = axisOf(model);
  let drawn = "";
  /** @type {Step[]} */
  let steps = [];
  let listed = "";
  // A row stays while its bars move, so that a click isn't lost to a redraw.
  const setRows = keyed(
    list,
    (/** @type {number} */ index) => [steps[index], index],
    (index) => row(/** @type {Step} */ (steps[index]), index),
  );

  /** @param {Step} step @param {number} index */
  function row(step, index) {
    const name = h("span", { class: "name", style: { paddingLeft: `${Math.min(step.depth, 6) * 14}px` } });
    fill(name, icon(step.call.kind), h("span", {}, step.title));
    const properties = {
      id: `row-${index}`,
      class: "lane",
      role: "option",
      "aria-posinset": index + 1,
      title: step.path,
    };
    const style = { top: `${index * ROW}px` };
    return h("div", { ...properties, style, onclick: () => select(step) }, name, h("div", "track"), h("span", "took"));
  }

  /** @param {HTMLElement} lane @param {Step} step */
  function paint(lane, step) {
    const status = model.statusOf(step);
    const bars = step.spans.map((span, index) => {
      const over =
        index === step.spans.length - 1 ? status : step.spans[index + 1]?.status === "retrying" ? "failed" : "";
      const end =
        span.to ?? (["running", "waiting", "suspended", "retrying"].includes(status) ? model.now : model.updated);
      const look =
        span.status === "running" ? { class: "bar", "data-status": over || "interrupted" } : { class: "bar idle" };
      return h("span", { "data-status": "waiting", ...look, style: extent(span.from, end) });
    });
    lane.dataset.status = status;
    lane.ariaSelected = `${step === selected()}`;
    lane.ariaLabel = `${step.title}, ${status}`;
    const [, track, took] = lane.children;
    if (track) fill(track, bars);
    const timed = ["finished", "running"].includes(status) && step.spans.length;
    const waited = (step.spans.at(-1)?.to ?? model.now) - (step.spans[0]?.from ?? 0);
    const length = ["ask", "timer", "message"].includes(step.call.kind) ? waited : model.worked(step);
    if (took) took.textContent = timed ? duration(length) : capital(status);
  }

  /** @param {number} from @param {number} to */
  function extent(from, to) {
    return { left: `${axis.place(from)}%`, width: `${axis.place(to) - axis.place(from)}%` };
  }

  /** @param {KeyboardEvent} event */
  function walk(event) {
    const page = Math.floor(element.clientHeight / ROW) - 2;
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const move = moves[/** @type {keyof moves} */ (event.key)];
    if (!move || !steps.length) return;
    event.preventDefault();
    const index = Math.min(Math.max(steps.findIndex((step) => step === selected()) + move, 0), steps.length - 1);
    element.scrollTop = Math.min(Math.max(element.scrollTop, (index + 3) * ROW - element.clientHeight), index * ROW);
    select(/** @type {Step} */ (steps[index]));
  }

  function update() {
    const wanted = search.value.trim().toLowerCase();
    const listing = `${model.steps.length} ${wanted} ${wanted && model.seq}`;
    if (listing !== listed) {
      listed = listing;
      steps = inOrder(model.steps.filter((step) => !step.parent));
      const matches = (/** @type {Step} */ step) =>
        `${step.path} ${step.title} ${model.statusOf(step)}`.toLowerCase().includes(wanted);
      if (wanted) steps = steps.filter(matches);
      list.style.height = `${steps.length * ROW}px`;
      const why = wanted ? "Filter by a step's name, path or status." : "Steps appear here as they start.";
      fill(blank, !steps.length && empty("runs", wanted ? "No step matches" : "No steps yet", why));
    }
    const first = Math.max(Math.floor(element.scrollTop / ROW) - SPARE_ROWS, 0);
    const last = Math.min(first + Math.ceil(element.clientHeight / ROW) + 2 * SPARE_ROWS, steps.length);
    const moment = model.status === "running" ? model.now : Math.floor(model.now / 1000);
    const view = [listed, first, last, model.seq, model.status, moment, selected()?.path].join();
    if (view === drawn) return;
    drawn = view;
    axis = axisOf(model);
    setRows(Array.from({ length: Math.max(last - first, 0) }, (_, offset) => first + offset));
    [...list.children].forEach((lane, offset) =>
      paint(/** @type {HTMLElement} */ (lane), /** @type {Step} */ (steps[first + offset])),
    );
    const active = list.querySelector("[aria-selected=true]");
    list.setAttribute("aria-activedescendant", active?.id ?? "");
    const idle = ({ status = "", length = 0 }) => !ENDED.includes(status) || length > 0;
    const parts = axis.parts.filter(idle).slice(-MAX_BANDS);
    const span = (/** @type {typeof parts[0]} */ { status, from, length }, /** @type {string} */ look, label = "") =>
      h(
        "span",
        {
          class: look,
          "data-status": status,
          title: `${capital(status)} for ${duration(length)}`,
          style: extent(from, from + length),
        },
        label,
      );
    fill(
      bands,
      parts.map((part) => part.status !== "running" && span(part, "band")),
    );
    fill(
      ruler,
      parts.map((part) => span(part, "phase", `${capital(part.status)} ${duration(part.length)}`)),
    );
  }

  return { element, update };
}
