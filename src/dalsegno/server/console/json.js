// JSON that keeps long integers exact: an approval must show, and send back, the very account number that was asked.

/** @param {string} text @returns {any} */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value,
  );
}

/** @param {unknown} value @param {number} [indent] */
export function stringify(value, indent) {
  return JSON.stringify(value, (_, item) => (typeof item === "bigint" ? JSON.rawJSON(`${item}`) : item), indent) ?? "";
}

/** @param {unknown} value @returns {value is Data} */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
