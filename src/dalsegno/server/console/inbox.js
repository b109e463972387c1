// Every open question in the store.

import { get, Refusal, repeat, runPath } from "./api.js";
import { h, keyed, region } from "./dom.js";
import { ago, plural } from "./format.js";
import { questionCard } from "./question.js";
import { button, empty, loading, notice, runLink } from "./widgets.js";

const MAX_RUNS = 1000;
const PAGE = 25;

/** The runs that ask something, watched on every page for the badge. Fires "change" after each look. */
export const asking = Object.assign(new EventTarget(), { runs: /** @type {Summary[] | null} */ (null), problem: "" });

/** @param {AbortSignal} signal */
export function watchQuestions(signal) {
  const announce = (/** @type {string} */ problem) => {
    asking.problem = problem;
    asking.dispatchEvent(new Event("change"));
  };
  const look = async () => {
    asking.runs = await get(`runs?asking=true&limit=${MAX_RUNS}`, signal);
    announce("");
  };
  repeat(look, (error) => announce(error.message), signal);
}

/** @param {AbortSignal} signal */
export function inboxPage(signal) {
  /** @typedef {{run: Summary, question: Question}} Item */
  /** @type {Map<string, {updated: string, items: Item[]}>} */
  let known = new Map();
  let limit = PAGE;
  let busy = false;
  const [top, cards, bottom] = [h("div"), h("div", "stack"), h("div", "centred")];
  const [setTop, setBottom] = [region(top), region(bottom)];
  const setCards = keyed(
    cards,
    (/** @type {Item} */ { run, question }) => [`${question.id} ${run.id}`],
    ({ run, question }) => {
      const source = h("a", { href: runLink(run.id) }, run.program, h("span", "mono", run.id));
      return questionCard(run.id, question, h("span", "origin", source, ago(run.updated)));
    },
  );

  /** @param {Summary} run @returns {Promise<[string, {updated: string, items: Item[]}]>} */
  async function questionsOf(run) {
    const earlier = known.get(run.id);
    if (earlier?.updated === run.updated) return [run.id, earlier];
    try {
      const { questions } = await get(runPath(run.id), signal);
      const items = questions.map((/** @type {Question} */ question) => ({ run, question }));
      return [run.id, { updated: run.updated, items }];
    } catch (error) {
      if (!(error instanceof Refusal || signal.aborted)) throw error;
      return [run.id, { updated: "", items: earlier?.items ?? [] }]; // the next look tries again
    }
  }

  async function refresh() {
    const { runs, problem } = asking;
    if (problem) return setTop(problem, () => notice("failed", problem));
    if (!runs) return setTop("loading", loading);
    if (busy) return;
    busy = true;
    const oldestFirst = runs.toReversed(); // so that a new question never moves the one under the pointer
    known = new Map(await Promise.all(oldestFirst.slice(0, limit).map(questionsOf)).finally(() => (busy = false)));
    setCards([...known.values()].flatMap((each) => each.items));
    const calm = () => empty("check", "Nothing is waiting for you", "Approvals and questions appear here as runs ask.");
    setTop(!runs.length, () => !runs.length && calm());
    const left = Math.max(runs.length - limit, 0);
    setBottom(left, () => left > 0 && button(`Show more (${plural(left, "run")})`, () => ((limit += PAGE), refresh())));
  }

  asking.addEventListener("change", refresh, { signal });
  refresh();
  const heading = h("header", "heading", h("h1", {}, "Inbox"), h("p", {}, "Open questions, from the oldest run down"));
  return h("div", "page narrow", heading, top, cards, bottom);
}
