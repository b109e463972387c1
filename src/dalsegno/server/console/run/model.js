// A run as its events tell it. Each event costs the same however long the run is, and the server folds nothing.

/**
 * @typedef {{status: string, from: number, to: number | null}} Span
 * @typedef {{question: Question, value: unknown, by: string | null, time: number}} Answer
 * @typedef {{key: unknown, step: Step, event?: undefined} | {key: unknown, step?: undefined, event: RunEvent}} Turn
 */

export const ENDED = ["finished", "failed", "cancelled"];
export const DRIVEN = ["running", "suspended"];
const SETTLED = ["finished", "failed", "skipped", "abandoned"];
const UNSHOWN = ["deadline", "limit"];
const NOTED = ["message_sent", "question_answered", "run_edited"];

export class Step {
  /** @type {Data} The record that introduced it: name, kind, input, title and so on. */
  call = {};
  status = "pending";
  version = 0; // of all but the text that streams in
  attempts = 0;
  started = false;
  /** @type {Data | null} */
  outcome = null;
  error = "";
  text = "";
  heard = 0; // of `text`, in code points, as the server counts
  reasoning = "";
  tokens = { input_tokens: 0, output_tokens: 0 };
  /** @type {Span[]} */
  spans = [];
  /** @type {Answer[]} */
  answers = [];
  /** @type {Data[]} */
  emitted = [];
  /** @type {Step[]} */
  children = [];

  /** @param {string} path @param {Step | undefined} parent */
  constructor(path, parent) {
    this.path = path;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get title() {
    return this.call.title || this.path.slice(this.path.lastIndexOf("/") + 1);
  }

  /** @returns {boolean} Whether it is part of a program that an agent called as a tool. */
  get insideCall() {
    return this.parent ? "tool_call" in this.parent.call || this.parent.insideCall : false;
  }

  /** The arguments that it runs with: a person's, if they changed them. */
  get input() {
    return this.edited ?? this.call.input;
  }

  get edited() {
    const approval = this.answers.findLast(({ question }) => question.kind === "approval");
    return /** @type {Data | undefined} */ (approval?.value)?.arguments;
  }

  /** @param {string} status @param {number} time */
  become(status, time) {
    const last = this.spans.at(-1);
    if (last) last.to ??= time;
    if (["running", "waiting", "retrying"].includes(status)) this.spans.push({ status, from: time, to: null });
    this.status = status;
  }
}

export class RunModel {
  seq = 0;
  status = "queued";
  /** @type {Data} */
  created = {};
  /** @type {Data} Of the last change of status. */
  details = {};
  /** @type {string | null} */
  stopping = null;
  began = 0;
  updated = 0;
  /** @type {Span[]} */
  spans = [];
  /** @type {Step[]} Those to show, in the order in which they were planned or began. */
  steps = [];
  /** @type {Map<string, Step>} */
  byPath = new Map();
  /** @type {Map<string, Data[]>} Chains' steps, by the chain's path. */
  plans = new Map();
  /** @type {Map<string, Question>} */
  questions = new Map();
  /** @type {Answer[]} */
  answers = [];
  /** @type {Turn[]} */
  turns = [];
  /** @type {RunEvent[]} */
  activity = [];
  /** @type {Map<string, {value: unknown, by: string}>} */
  memory = new Map();
  memoryVersion = 0;
  /** @type {Data} Instructions, settings and breakpoints. */
  edits = {};
  tokens = { input_tokens: 0, output_tokens: 0 };

  /** @param {RunEvent} event */
  apply(event) {
    const time = Date.parse(event.time);
    if (!event.data.live) {
      this.seq = event.seq;
      this.updated = time;
    }
    if (event.type === "steps_planned") this.#plan(event.step ?? "", event.data.steps);
    else if (event.step === null) this.#applyToRun(event, time);
    else this.#applyToStep(this.#step(event.step), event, time);
    const opening = event.type === "message_added" && event.data.outermost;
    if (opening || NOTED.includes(event.type)) this.turns.push({ key: event.seq, event });
    if (event.type === "step_event" || /^(run|stop|question|message_sent|context|changes)/.test(event.type)) {
      this.activity.push(event);
    }
  }

  /** The status to show: a step is not running in a run that nothing drives. @param {Step} step */
  statusOf(step) {
    if (SETTLED.includes(step.status)) return step.status;
    if (this.status === "cancelled") return "skipped";
    if (step.status !== "running" || this.status === "running") return step.status;
    return ["waiting", "suspended"].includes(this.status) ? this.status : "interrupted";
  }

  /** The end of the time to show. */
  get now() {
    return ENDED.includes(this.status) ? this.updated : Math.max(Date.now(), this.updated);
  }

  /** How long a step, or the run, has worked, in milliseconds. @param {{spans: Span[]}} step */
  worked(step = this) {
    const now = this.status === "running" ? this.now : this.updated;
    return step.spans.reduce((sum, span) => sum + (span.status === "running" ? (span.to ?? now) - span.from : 0), 0);
  }

  /** @param {string} status @param {number} time */
  become(status, time) {
    const last = this.spans.at(-1);
    this.status = status;
    if (last?.status === status) return;
    if (last) last.to = time;
    this.spans.push({ status, from: time, to: null });
  }

  /** @param {RunEvent} event @param {number} time */
  #applyToRun({ type, data }, time) {
    switch (type) {
      case "run_created":
        this.created = data;
        this.began = time;
        this.become("queued", time);
        return this.#edit(data, "the start");
      case "run_edited":
        return this.#edit(data, "an edit");
      case "run_status":
        this.become(data.status, time);
        this.details = data;
        this.stopping = data.stopping ?? null;
        if (ENDED.includes(data.status)) this.questions.clear();
        return;
      case "stop_requested":
        return void (this.stopping = data.stop);
      case "stop_withdrawn":
      case "run_resumed":
        return void (this.stopping = null);
      case "memory_merged":
        return this.#remember(data.key, data, "a merge");
    }
  }

  /** @param {Step} step @param {RunEvent} event @param {number} time */
  #applyToStep(step, { type, data }, time) {
    const streaming = (type === "text" && step.text) || (type === "reasoning" && step.reasoning);
    if (!streaming) step.version++;
    switch (type) {
      case "step_proposed":
        return this.#introduce(step, data);
      case "step_started":
      case "wait_started":
        this.#introduce(step, data);
        Object.assign(step, {
          outcome: null,
          error: "",
          text: "",
          heard: 0,
          reasoning: "",
          attempts: step.attempts + 1,
        });
        return step.become(type === "step_started" ? "running" : "waiting", time);
      case "text": {
        const fresh = [...data.text].slice(Math.max(step.heard - data.offset, 0)); // a rejoin sends some again
        step.text += fresh.join("");
        return void (step.heard += fresh.length);
      }
      case "reasoning":
        return void (step.reasoning += data.text);
      case "step_event":
        return void step.emitted.push(data);
      case "step_skipped":
        step.error = data.reason ?? "";
        return step.become("skipped", time);
      case "question_asked":
        this.#close(step);
        this.questions.set(data.id, /** @type {Question} */ ({ ...data, step: step.path }));
        return step.become("waiting", time);
      case "question_answered": {
        const question = /** @type {Question} */ (this.questions.get(data.id));
        const answer = { question, value: data.value, by: data.by, time };
        for (const answers of [step.answers, this.answers]) answers.push(answer);
        this.#close(step);
        return step.become("pending", time);
      }
      case "step_retrying":
        return this.#end(step, "retrying", data, time);
      case "wait_dropped":
        return this.#end(step, "abandoned", data, time);
      case "step_stopped": {
        const status =
          data.reason === "abandoned" ? "abandoned" : data.reason === "withdrawn" ? "pending" : "interrupted";
        if (status === "pending") step.attempts--;
        return this.#end(step, status, data, time);
      }
      case "step_finished":
      case "step_failed":
      case "wait_ended":
        step.outcome = data;
        for (const [key, change] of Object.entries(data.memory ?? {})) this.#remember(key, change, step.path);
        return this.#end(step, "error" in data ? "failed" : "finished", data, time);
    }
  }

  /** @param {Step} step @param {string} status @param {Data} data @param {number} time */
  #end(step, status, data, time) {
    step.become(status, time);
    step.error = data.error ? headline(data.error) : "";
    this.#close(step);
    for (const tokens of data.usage ? [step.tokens, this.tokens] : []) {
      tokens.input_tokens += data.usage.input_tokens;
      tokens.output_tokens += data.usage.output_tokens;
    }
  }

  /** @param {Step} step */
  #close(step) {
    for (const question of this.questions.values()) if (question.step === step.path) this.questions.delete(question.id);
  }

  /** @param {string} path @returns {Step} */
  #step(path) {
    const step =
      this.byPath.get(path) ?? new Step(path, this.byPath.get(path.slice(0, Math.max(path.lastIndexOf("/"), 0))));
    this.byPath.set(path, step);
    return step;
  }

  /** @param {Step} step @param {Data} call */
  #introduce(step, call) {
    if (!step.call.kind && !UNSHOWN.includes(call.kind)) {
      this.steps.push(step);
      step.parent?.children.push(step);
    }
    step.call = call;
    if (!("key" in call) || step.started) return; // only planned, or another attempt
    step.started = true;
    if ((call.kind === "model" || "tool_call" in call) && !step.insideCall) this.turns.push({ key: step, step });
  }

  /** @param {string} chain its path @param {Data[]} planned */
  #plan(chain, planned) {
    const steps = planned.map((each) => {
      const step = this.#step(chain ? `${chain}/${each.name}` : each.name);
      if (!step.started) this.#introduce(step, each);
      return { ...each, step };
    });
    this.plans.set(chain, steps);
  }

  /** @param {Data} data @param {string} by */
  #edit({ memory, instructions, settings, breakpoints }, by) {
    for (const [key, value] of Object.entries(memory ?? {})) this.#remember(key, { value }, by);
    this.edits = {
      instructions: instructions ?? this.edits.instructions,
      settings: settings ? { ...this.edits.settings, ...settings } : this.edits.settings,
      breakpoints: breakpoints ?? this.edits.breakpoints,
    };
  }

  /** @param {string} key @param {Data} change @param {string} by */
  #remember(key, change, by) {
    if ("value" in change) this.memory.set(key, { value: change.value, by });
    else this.memory.delete(key);
    this.memoryVersion++;
  }
}

/** @param {Data} error */
function headline({ type, message }) {
  const name = type.split(".").at(-1);
  return name === "StepFailed" ? message : message ? `${name}: ${message}` : name;
}
