import { h, region } from "../dom.js";
import { show } from "../value.js";
import { empty } from "../widgets.js";

/** @param {import("./model.js").RunModel} model */
export function memoryView(model) {
  const element = h("div", "scroller memory");
  const set = region(element);
  const draw = () =>
    model.memory.size
      ? [...model.memory].map(([key, { value, by }]) =>
          h(
            "section",
            {},
            h("header", {}, h("h3", "mono", key), h("span", "muted", `set by ${by}`)),
            h("div", "well", show(value)),
          ),
        )
      : empty("step", "Memory is empty", "What steps write to the run's memory appears here as each one finishes.");
  return { element, update: () => set(model.memoryVersion, draw) };
}
