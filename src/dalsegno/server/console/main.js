// The frame around the pages: signing in, navigation and the state of the connection.

import { get, link, repeat, token } from "./api.js";
import { fill, h } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { asking, inboxPage, watchQuestions } from "./inbox.js";
import { me } from "./people.js";
import { runPage } from "./run/page.js";
import { runsPage } from "./runs.js";
import { startRun } from "./start.js";
import { button, dialog, empty, form, labelledAs, loading, notice, submitButton, toasts } from "./widgets.js";

const THEME = "dalsegno theme";
const LOGO = new URL("icon.svg", import.meta.url).pathname;

/** @type {Program[]} */
let programs = [];
let visit = new AbortController(); // from signing in until being locked out
let page = new AbortController();
let title = "";
let ready = false;

const main = h("main", { tabindex: -1 });
const banner = h("div", { class: "banner", role: "status" });
const badge = h("span", "badge");
const listed = h("div", "programs");
const connection = h("span", "connection");
const account = button("", editAccount, { icon: "person", look: "quiet" });
const places = {
  runs: h("a", { href: "#/runs" }, icon("runs"), h("span", "label", "Runs")),
  inbox: h("a", { href: "#/inbox" }, icon("inbox"), h("span", "label", "Inbox"), badge),
};
const brand = () => h("div", "brand", h("img", { src: LOGO, alt: "" }), h("span", {}, "dalsegno"));
const shell = h(
  "div",
  "shell",
  button("Skip to the page", () => main.focus(), { look: "skip" }),
  h(
    "nav",
    { "aria-label": "Main" },
    brand(),
    button("New run", () => startRun(programs), { icon: "plus", look: "primary new", title: "New run (N)" }),
    places.runs,
    places.inbox,
    listed,
    h(
      "footer",
      {},
      account,
      connection,
      button("Switch theme", switchTheme, { icon: "theme", look: "quiet bare", title: "Switch theme" }),
    ),
  ),
  h("div", "content", banner, main),
  toasts,
);

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = next === system ? "" : next));
}

function editAccount() {
  const name = h("input", { value: me.name(), readonly: me.known !== null, autocomplete: "name" });
  const signOut = token.get() && button("Sign out", () => (token.forget(), location.reload()), { look: "link" });
  const fields = [labelledAs("Your name", name, "It is recorded with your answers and approvals."), signOut];
  dialog("You", fields, submitButton("Save"), async () => {
    if (me.known === null) me.choose(name.value.trim());
    drawStatus();
  });
}

function drawStatus() {
  const waiting = asking.runs?.length ?? 0;
  const live = link.state === "live";
  badge.textContent = waiting ? `${waiting}` : "";
  document.title = `${waiting ? `(${waiting}) ` : ""}${title ? `${title} · ` : ""}dalsegno`;
  /** @type {Element} */ (account.lastChild).textContent = me.name() || "Set your name";
  connection.dataset.status = live ? "finished" : "waiting";
  fill(connection, h("span", "dot"), capital(link.state));
  const warning = link.state === "reconnecting" ? "Reconnecting to the server. What you see may be out of date." : "";
  if (banner.textContent !== warning) banner.textContent = warning;
}

/** Moves the token out of a link's address, where it would stay in the history. */
function takeToken() {
  const found = /^#token=([!-~]+)$/.exec(location.hash)?.[1];
  if (found) {
    token.set(found);
    history.replaceState(null, "", "#/runs");
  }
  return Boolean(found);
}

function route() {
  page.abort();
  const signal = AbortSignal.any([(page = new AbortController()).signal, visit.signal]);
  const address = URL.parse(location.hash.slice(1), location.origin);
  const [, place, id] = address?.pathname.split("/") ?? [];
  for (const [name, anchor] of Object.entries(places)) anchor.ariaCurrent = name === (place || "runs") ? "page" : null;
  for (const open of document.querySelectorAll("dialog")) open.close();
  if (place === "inbox") {
    title = "Inbox";
    fill(main, inboxPage(signal));
  } else if (place === "runs" && id) {
    title = new URLSearchParams(`id=${id.replaceAll("+", "%2B")}`).get("id") ?? ""; // decodes without throwing
    fill(main, runPage(title, programs, signal));
  } else if (place === "runs" || !place) {
    title = "Runs";
    fill(main, runsPage(programs, address?.searchParams ?? new URLSearchParams(), signal));
  } else {
    title = "Not found";
    fill(main, empty("alert", "No such page", "Check the address.", h("a", { href: "#/runs" }, "See all runs")));
  }
  main.scrollTop = 0;
  main.focus({ preventScroll: true });
  drawStatus();
}

async function loadPrograms() {
  programs = await get("programs", visit.signal);
  const entry = (/** @type {Program} */ { name, kind, description }) =>
    h(
      "a",
      { href: `#/runs?${new URLSearchParams({ program: name })}`, title: description },
      icon(kind),
      h("span", {}, name),
    );
  fill(listed, h("h2", {}, "Programs"), programs.map(entry));
}

function enter() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const entering = new AbortController();
  ready = false;
  link.state = "connecting";
  fill(main, loading());
  fill(document.body, shell);
  const greet = async () => {
    me.known = (await get("me", signal)).name;
    await loadPrograms();
    entering.abort();
    ready = true;
    watchQuestions(signal);
    route();
  };
  repeat(greet, (error) => fill(main, notice("failed", error.message)), AbortSignal.any([signal, entering.signal]));
}

function lock() {
  visit.abort();
  ready = false;
  const input = h("input", {
    type: "password",
    required: true,
    pattern: " *[!-~]+ *",
    autocomplete: "current-password",
  });
  const hint = "Open the link that the server printed, or paste DALSEGNO_TOKEN here.";
  const refused = token.get() && notice("failed", "The server did not accept that token. It may have restarted.");
  const signIn = form([refused, labelledAs("Token", input, hint)], [submitButton("Sign in")], async () => {
    token.set(input.value.trim());
    enter();
  });
  // A service with a sign-in of its own says so in its own words.
  const body = link.refusal.includes("DALSEGNO_TOKEN") ? [signIn] : [notice("waiting", link.refusal), signIn];
  fill(document.body, h("main", "gate", h("div", "card stack", brand(), h("h1", {}, "Sign in"), body)));
  input.focus();
}

link.addEventListener("change", () => {
  if (link.state === "locked") return lock();
  if (link.state === "live" && ready) loadPrograms().catch(() => {}); // a restart may have brought others
  drawStatus();
});
asking.addEventListener("change", drawStatus);
addEventListener("hashchange", () => (takeToken() ? enter() : ready && route()));
addEventListener("keydown", (event) => {
  const typing = /** @type {Element} */ (event.target).closest("input, textarea, select, dialog");
  if (!ready || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const shortcut = { n: () => startRun(programs), r: () => places.runs.click(), i: () => places.inbox.click() }[
    event.key
  ];
  if (shortcut) event.preventDefault();
  shortcut?.();
});

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
takeToken();
enter();
