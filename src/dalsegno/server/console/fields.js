// Form fields made from a JSON Schema. What has no plainer control is edited as JSON. The server has the last word.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { isObject, parse, stringify } from "./json.js";
import { button, labelledAs } from "./widgets.js";

/** @typedef {{element: HTMLElement, read: () => any}} Field `read` gives undefined for one left empty. */
/** @typedef {{label: string, schema: Data, root: Data, value: any, required: boolean, depth: number}} Spec */

const MAX_DEPTH = 4; // a schema may refer to itself
const EXAMPLES = new Map([
  ["date-time", "Such as 2030-01-31 14:30, or 2030-01-31 14:30+01:00 with a time zone"],
  ["time", "Such as 14:30"],
  ["duration", "Such as 01:30:00, or 3 days"],
]);

/** @param {string} label @param {Data} schema @param {unknown} [value] */
export function fieldFor(label, schema, value, required = true) {
  return build({ label, schema, root: schema, value, required, depth: 0 });
}

/** @param {string} label @param {unknown} value @param {string} [hint] @returns {Field} */
export function jsonField(label, value, hint = "JSON") {
  const control = h("textarea", { class: "mono", spellcheck: "false", rows: 3 }, stringify(value, 2));
  const read = () => {
    try {
      return control.value.trim() ? parse(control.value) : undefined;
    } catch (error) {
      throw new Error(`${label} is not JSON: ${/** @type {Error} */ (error).message}`);
    }
  };
  return { element: labelledAs(label, control, hint), read };
}

/** @param {Spec} spec @returns {Field} */
function build(spec) {
  const { schema, nullable } = resolve(spec.schema, spec.root);
  const value = spec.value === undefined ? schema.default : spec.value;
  const required = spec.required && !nullable;
  const field = choose({ ...spec, schema, value: value ?? undefined, required });
  let touched = false;
  field.element.addEventListener("input", () => (touched = true));
  const read = () => {
    if (!touched && spec.value !== undefined) return spec.value; // exactly: a text area would change line endings
    const typed = field.read();
    return typed === undefined && nullable && (spec.required || value != null) ? null : typed;
  };
  return { element: field.element, read };
}

/** Follows a reference, and takes "this or null" as this. @param {Data} given @param {Data} root */
function resolve(given, root) {
  let schema = isObject(given) ? given : {};
  const options = schema.anyOf?.filter((/** @type {Data} */ option) => option.type !== "null");
  const nullable = options?.length === 1 && schema.anyOf.length === 2;
  if (nullable) schema = { ...options[0], ...schema, anyOf: undefined };
  const target = root.$defs?.[schema.$ref?.replace("#/$defs/", "")];
  return { schema: target ? { ...target, description: undefined, ...schema } : schema, nullable };
}

/** @param {Spec} spec @returns {Field} */
function choose(spec) {
  const { label, schema, value, depth } = spec;
  const plain = !schema.type && !schema.anyOf && !schema.oneOf && !schema.allOf && !schema.$ref;
  if (schema.enum) return choice(spec, schema.enum);
  if (schema.type === "boolean") return choice(spec, [true, false]);
  if (schema.type === "integer" || schema.type === "number") return number(spec);
  if ((schema.type === "string" || plain) && typeof (value ?? "") === "string") return words(spec, plain);
  if (depth < MAX_DEPTH && schema.properties && isObject(value ?? {}) && (spec.required || value || !depth)) {
    return group(spec);
  }
  if (depth < MAX_DEPTH && schema.type === "array" && schema.items && Array.isArray(value ?? [])) return list(spec);
  return jsonField(label, value, schema.description ? `${schema.description} (JSON)` : undefined);
}

/** @param {Spec} spec @param {unknown[]} options @returns {Field} */
function choice({ label, schema, value, required }, options) {
  const name = (/** @type {unknown} */ option) =>
    typeof option === "string" ? option : typeof option === "boolean" ? (option ? "Yes" : "No") : stringify(option);
  const control = h(
    "select",
    { required },
    h("option", { value: "" }, required ? "Choose…" : "Not set"),
    options.map((option, index) => h("option", { value: index, selected: option === value }, name(option))),
  );
  const read = () => (control.value ? options[+control.value] : undefined);
  return { element: labelledAs(label, control, schema.description), read };
}

/** @param {Spec} spec @returns {Field} */
function number({ label, schema, value, required }) {
  const step = schema.type === "integer" ? 1 : "any";
  const limits = { min: schema.minimum, max: schema.maximum };
  const control = h("input", { type: "number", step, required, value: value?.toString(), ...limits });
  const read = () => {
    if (!control.value) return undefined;
    return /^-?\d{16,}$/.test(control.value) ? BigInt(control.value) : control.valueAsNumber;
  };
  return { element: labelledAs(label, control, schema.description), read };
}

/** @param {Spec} spec @param {boolean} untyped @returns {Field} */
function words({ label, schema, value, required, depth }, untyped) {
  const control =
    schema.format === "date"
      ? h("input", { type: "date", required, value })
      : h("textarea", { rows: depth ? 1 : 3, placeholder: schema.format }, value);
  const read = () => {
    if (!untyped || !/^\s*[[{]/.test(control.value)) return control.value || (required ? "" : undefined);
    try {
      return parse(control.value);
    } catch {
      return control.value;
    }
  };
  const hint = schema.description ?? (untyped ? "Text, or a JSON object or array" : EXAMPLES.get(schema.format));
  return { element: labelledAs(label, control, hint), read };
}

/** @param {Spec} spec @returns {Field} */
function group(spec) {
  const { label, schema, value = {}, depth } = spec;
  const names = [...new Set([...Object.keys(schema.properties), ...Object.keys(value)])];
  const fields = names.map((name) => {
    const inner = Object.hasOwn(schema.properties, name) ? schema.properties[name] : {};
    const required = schema.required?.includes(name) ?? false;
    const given = Object.hasOwn(value, name) ? value[name] : undefined;
    const own = { label: inner.title ?? capital(name), schema: inner, value: given, required, depth: depth + 1 };
    return build({ ...spec, ...own });
  });
  const legend = h("legend", depth ? {} : "unseen", label);
  const element = h(
    "fieldset",
    depth ? "nested" : {},
    legend,
    fields.map((field) => field.element),
  );
  const entries = () => names.map((name, index) => [name, fields[index]?.read()]);
  return { element, read: () => Object.fromEntries(entries().filter(([, item]) => item !== undefined)) };
}

/** @param {Spec} spec @returns {Field} */
function list(spec) {
  /** @type {Set<Field>} */
  const items = new Set();
  const changed = () => element.dispatchEvent(new Event("input", { bubbles: true }));
  const append = (/** @type {unknown} */ value) => {
    const item = build({
      ...spec,
      label: "Item",
      schema: spec.schema.items,
      value,
      required: true,
      depth: spec.depth + 1,
    });
    function remove() {
      items.delete(item);
      row.remove();
      changed();
      add.focus();
    }
    const row = h("div", "item", item.element, button("Remove", remove, { icon: "close", look: "quiet bare" }));
    items.add(item);
    add.before(row);
    return row;
  };
  const extend = () => {
    /** @type {HTMLElement | null} */ (append(undefined).querySelector("input, textarea, select"))?.focus();
    changed();
  };
  const add = button("Add an item", extend, { icon: "plus", look: "link" });
  const element = h("fieldset", "nested", h("legend", {}, spec.label), add);
  for (const value of spec.value ?? []) append(value);
  const read = () => (items.size || spec.required || spec.value ? [...items].map((item) => item.read()) : undefined);
  return { element, read };
}
