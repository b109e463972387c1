// An open question, with the forms that answer it.

import { act, runPath } from "./api.js";
import { fill, h } from "./dom.js";
import { fieldFor } from "./fields.js";
import { icon } from "./icons.js";
import { me } from "./people.js";
import { show } from "./value.js";
import { button, form, submitButton, toast } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const HEADINGS = { approval: "Approval needed", input: "Question", in_doubt: "Step in doubt" };

/** The prompt, less what the card shows better: the arguments, and how to answer in JSON. @param {Question} question */
export function wording({ kind, prompt, tool }) {
  if (kind === "approval" && prompt.startsWith(`Approve ${tool}(`)) return `Approve ${tool}?`;
  return kind === "in_doubt" ? prompt.replace(/ Answer "retry".*$/, "") : prompt;
}

/** @param {string} run its id @param {Question} question @param {Child} [origin] says which run asks */
export function questionCard(run, question, origin) {
  const body = h("div");
  const shownArguments = () => question.arguments && h("div", "well", show(question.arguments));

  const answer = async (/** @type {unknown} */ value, /** @type {string} */ done) => {
    await act(`${runPath(run)}/answer`, { value: value ?? null, question: question.id, by: me.name() || null });
    toast(done);
  };
  const turnTo = (/** @type {() => HTMLElement} */ view) => () => {
    fill(body, view());
    /** @type {HTMLElement | null} */ (body.querySelector("input, textarea, select, button"))?.focus();
  };
  const back = (/** @type {() => HTMLElement} */ view) => button("Back", turnTo(view), { look: "quiet" });

  const approval = () => {
    const change = question.arguments && Object.keys({ ...question.schema.properties, ...question.arguments }).length;
    const buttons = [
      submitButton("Approve"),
      change ? button("Change…", turnTo(changing)) : null,
      button("Deny…", turnTo(denying)),
    ];
    return form([shownArguments()], buttons, () => answer(true, "Approved"));
  };
  /** @returns {HTMLElement} */
  const changing = () => {
    const field = fieldFor("Arguments", question.schema, question.arguments);
    const submit = () => answer({ approve: true, arguments: field.read() }, "Approved with changes");
    return form([field.element], [submitButton("Approve with changes"), back(approval)], submit);
  };
  /** @returns {HTMLElement} */
  const denying = () => {
    const field = fieldFor("Reason", { type: "string", description: "Optional. The model is told." }, undefined, false);
    const submit = () => answer({ approve: false, reason: field.read() }, "Denied");
    return form([shownArguments(), field.element], [submitButton("Deny", "danger"), back(approval)], submit);
  };

  const doubt = () => {
    const buttons = [
      submitButton("Run it again", "", "retry"),
      button("It worked…", turnTo(settling)),
      submitButton("Mark as failed", "", "fail"),
    ];
    return form([shownArguments()], buttons, (pressed) => answer(pressed, "Settled"));
  };
  /** @returns {HTMLElement} */
  const settling = () => {
    const field = fieldFor("The step's result", question.schema, undefined, question.schema.type !== "null");
    const submit = () => answer({ result: field.read() ?? null }, "Settled");
    return form([field.element], [submitButton("Record this result"), back(doubt)], submit);
  };

  const input = () => {
    if (question.schema.type === "boolean") {
      const buttons = [submitButton("Yes", "primary", "yes"), submitButton("No", "", "no")];
      return form([], buttons, (pressed) => answer(pressed === "yes", "Answered"));
    }
    const field = fieldFor("Your answer", question.schema);
    return form([field.element], [submitButton("Answer")], () => answer(field.read(), "Answered"));
  };

  body.append({ approval, input, in_doubt: doubt }[question.kind]());
  const doubtful = question.kind === "in_doubt";
  return h(
    "section",
    { class: "question card", "data-status": doubtful ? "orphaned" : "waiting", "aria-label": HEADINGS[question.kind] },
    h("header", {}, icon(doubtful ? "alert" : "person"), h("h2", {}, HEADINGS[question.kind]), origin),
    h("div", "prompt", show(wording(question))),
    body,
  );
}
