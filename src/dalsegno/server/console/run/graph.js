// A chain's steps and their dependencies, coloured by status.

import { fill, h, region, svg } from "../dom.js";
import { capital, duration } from "../format.js";
import { icon } from "../icons.js";
import { layOut, NODE, top } from "./layout.js";

/** @import { RunModel, Step } from "./model.js" */

const SMALLEST = 0.7; // a wider graph scrolls

/** @param {RunModel} model @param {(step: Step) => void} select @param {() => Step | null} selected */
export function graphView(model, select, selected) {
  const [picker, canvas] = [h("div", "picker"), h("div", "canvas")];
  const setPicker = region(picker);
  const element = h("div", "scroller graph", picker, canvas);
  /** @type {string | undefined} */
  let chosen;
  /** @type {Data[] | undefined} */
  let drawn;
  /** @type {{step: Step, node: HTMLElement, edges: SVGElement[], shown?: string}[]} */
  let nodes = [];
  let fitted = 0; // the width that the drawing was last fitted to

  /** @param {Data[]} plan */
  function draw(plan) {
    const { slots, paths, width, height } = layOut(/** @type {any} */ (plan));
    const into = Map.groupBy(paths, ({ to }) => to);
    nodes = plan.map(({ name, step }) => {
      const { x = 0, row = 0 } = slots.get(name) ?? {};
      const style = {
        left: `${x - NODE.width / 2}px`,
        top: `${top(row)}px`,
        width: `${NODE.width}px`,
        height: `${NODE.height}px`,
      };
      const node = h("button", {
        type: "button",
        class: "node",
        title: step.title,
        style,
        onclick: () => select(step),
      });
      return { step, node, edges: (into.get(name) ?? []).map(({ d }) => svg("path", { d })) };
    });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const lines = svg("svg", { width, height, "aria-hidden": "true" });
    for (const { edges } of nodes) lines.append(...edges);
    fill(
      canvas,
      lines,
      nodes.map(({ node }) => node),
    );
    fitted = 0;
  }

  function fit() {
    if (fitted === (fitted = element.clientWidth)) return;
    canvas.style.zoom = `${Math.min(Math.max((fitted - 32) / parseFloat(canvas.style.width), SMALLEST), 1)}`;
    element.scrollLeft = (element.scrollWidth - element.clientWidth) / 2;
  }

  /** @param {Step} step @param {string} status */
  function caption(step, status) {
    if (step.call.kind === "for_each" && step.started) {
      const done = step.children.filter((item) => item.status === "finished").length;
      return `${capital(status)} · ${done}/${step.call.input.length}`;
    }
    const timed = status === "finished" && step.call.kind !== "ask";
    return capital(status) + (timed ? ` · ${duration(model.worked(step))}` : "");
  }

  function update() {
    const paths = [...model.plans.keys()];
    chosen ??= paths[0];
    setPicker(paths.length, () => {
      const options = paths.map((path) =>
        h("option", { value: path, selected: path === chosen }, path || model.created.program),
      );
      const choice = h(
        "select",
        { "aria-label": "Chain", onchange: () => ((chosen = choice.value), update()) },
        options,
      );
      return paths.length > 1 && choice;
    });
    const plan = model.plans.get(chosen ?? "");
    if (plan && plan !== drawn) draw((drawn = plan));
    fit();
    const current = selected();
    for (const each of nodes) {
      const { step, node, edges } = each;
      const status = model.statusOf(step);
      const words = caption(step, status);
      if (each.shown === (each.shown = `${words} ${step === current}`)) continue;
      for (const part of [node, ...edges]) part.dataset.status = status;
      node.ariaPressed = `${step === current}`;
      fill(node, icon(step.call.kind), h("b", {}, step.title), h("small", {}, words));
    }
  }

  return { element, update };
}
