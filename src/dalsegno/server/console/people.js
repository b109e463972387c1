// Who is at the console, for the record of who answered what.

const NAME = "dalsegno name";

export const me = {
  /** @type {string | null} The name that the server knows, which wins over a chosen one. */
  known: null,
  name: () => me.known ?? localStorage.getItem(NAME) ?? "",
  choose: (/** @type {string} */ name) => localStorage.setItem(NAME, name),
};
