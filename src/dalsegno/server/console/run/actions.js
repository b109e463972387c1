// What a person can do to a run, as its status allows.

import { act, get, Refusal, request, runPath } from "../api.js";
import { h } from "../dom.js";
import { fieldFor, jsonField } from "../fields.js";
import { isObject, stringify } from "../json.js";
import { BREAKPOINTS, startRun } from "../start.js";
import { button, dialog, notice, runLink, submitButton, toast } from "../widgets.js";
import { DRIVEN, ENDED } from "./model.js";

/** @import { RunModel } from "./model.js" */

/** @param {string} id @param {RunModel} model @param {Program[]} programs */
export function actionsFor(id, model, programs) {
  const command = (/** @type {string} */ verb, /** @type {Data} */ body = {}) => act(`${runPath(id)}/${verb}`, body);
  const reporting = (/** @type {() => Promise<unknown>} */ work) => () =>
    work().catch((error) => toast(error.message, "failed"));

  async function resume() {
    try {
      await command("resume");
    } catch (error) {
      if (!(error instanceof Refusal && error.kind === "ReplayMismatch")) throw error;
      const confirm = submitButton("Resume anyway", "danger");
      dialog("The program has changed", [notice("waiting", error.message)], confirm, () =>
        command("resume", { accept_changes: true }),
      );
    }
  }

  /** @param {string} [before] */
  async function fork(before) {
    location.hash = runLink((await command("fork", { before })).id);
    toast("Forked. The copy is paused.");
  }

  function cancel() {
    const warning = h(
      "p",
      {},
      "Model calls stop now, and other steps get 5 seconds. Open questions close. The run can be resumed later.",
    );
    dialog("Cancel this run?", [warning], submitButton("Cancel the run", "danger"), () => command("cancel"));
  }

  function remove() {
    const warning = h("p", {}, "Its steps, memory and conversation are removed for good.");
    dialog("Delete this run?", [warning], submitButton("Delete the run", "danger"), async () => {
      await act(runPath(id), {}, "DELETE");
      location.hash = "#/runs";
    });
  }

  function suspendAt() {
    const description = "Such as before_tool, after_model or before_tool:refund.";
    const tag = fieldFor("Safe point", { type: "string", description });
    dialog("Suspend at…", [tag.element], submitButton("Suspend"), async () => {
      reporting(() => command("suspend", { at: tag.read().trim() }))(); // it may be a long time coming
    });
  }

  async function download() {
    const href = URL.createObjectURL(await (await request(`${runPath(id)}/snapshot`)).blob());
    h("a", { href, download: `${id}.json` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function edit() {
    const { memory, messages } = await get(runPath(id));
    const history = messages.map((/** @type {Data} */ { role, text, parts, opaque }) =>
      !opaque && parts.length === 1 && parts[0].type === "text" ? { role, text } : { role, parts, opaque },
    );
    /** @type {Data} */
    const before = { ...model.edits, memory, messages: history };
    const instructions = { type: "string", description: "Replaces the agent's own from here on." };
    const fields = {
      memory: jsonField("Memory", memory, "A JSON object. Changed keys are set."),
      ...(history.length > 0 && { instructions: fieldFor("Instructions", instructions, before.instructions, false) }),
      settings: jsonField("Model settings", before.settings, 'A JSON object, such as {"temperature": 0}'),
      breakpoints: fieldFor("Breakpoints", BREAKPOINTS, before.breakpoints, false),
      ...(history.length > 0 && { messages: jsonField("Messages", history, "Replaces the conversation so far.") }),
    };
    const elements = Object.entries(fields).map(([name, { element }]) =>
      name === "messages" ? h("details", {}, h("summary", {}, "Conversation"), element) : element,
    );
    dialog("Edit the run", elements, submitButton("Save"), async () => {
      const changes = changed(
        Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.read()])),
        before,
      );
      if (isObject(changes.memory)) {
        const removed = Object.keys(memory).find((key) => !Object.hasOwn(changes.memory, key));
        if (removed) throw new Error(`An edit cannot remove the key ${removed}. Set it to null instead.`);
        changes.memory = changed(changes.memory, memory);
      }
      if (Object.keys(changes).length) await command("edit", changes).then(() => toast("Saved"));
    });
  }

  function buttons() {
    const { status, stopping } = model;
    const { program, session } = model.created;
    const [running, ended] = [status === "running", ENDED.includes(status)];
    const stopped = ["suspended", "paused", "orphaned", "failed", "cancelled"].includes(status);
    const offered = programs.some(({ name }) => name === program);
    const menu = h(
      "div",
      { class: "menu", popover: "auto", id: "run-menu", onclick: () => menu.hidePopover() },
      running && button("Suspend at…", suspendAt, { icon: "suspend" }),
      running &&
        button(
          "Pause at once",
          reporting(() => command("pause", { interrupt: true })),
          { icon: "pause" },
        ),
      offered &&
        button(session ? "New run in this session" : "New run", () => startRun(programs, { program, session }), {
          icon: "plus",
        }),
      button("Fork", reporting(fork), { icon: "fork" }),
      button("Download snapshot", reporting(download), { icon: "download" }),
      !DRIVEN.includes(status) && button("Delete…", remove, { icon: "trash" }),
    );
    const more = button(
      "More actions",
      () => {
        const { bottom, right } = more.getBoundingClientRect();
        Object.assign(menu.style, { top: `${bottom + 4}px`, left: `${Math.max(right - 220, 8)}px` });
      },
      { icon: "more", look: "bare", title: "More actions" },
    );
    more.setAttribute("popovertarget", menu.id);
    const freeze = "Freeze in memory at the next safe point";
    const store = "Let the steps in flight finish, and store the run";
    return [
      (stopped || stopping) &&
        button(stopped ? "Resume" : "Keep going", reporting(resume), { icon: "resume", look: "primary" }),
      running &&
        !stopping &&
        button(
          "Suspend",
          reporting(() => command("suspend")),
          { icon: "suspend", title: freeze },
        ),
      !ended &&
        status !== "paused" &&
        button(
          "Pause",
          reporting(() => command("pause")),
          { icon: "pause", title: store },
        ),
      !running && status !== "finished" && button("Edit", reporting(edit), { icon: "edit" }),
      !ended && button("Cancel", cancel, { icon: "cancel" }),
      more,
      menu,
    ];
  }

  return { buttons, forkBefore: (/** @type {string} */ path) => reporting(() => fork(path))() };
}

/** @param {Data} now @param {Data} before @returns {Data} */
function changed(now, before) {
  const differs = (/** @type {[string, unknown]} */ [key, value]) =>
    value !== undefined && stringify(value) !== stringify(before[key]);
  return Object.fromEntries(Object.entries(now).filter(differs));
}
