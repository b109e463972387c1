import itertools
from collections import Counter

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel, advance, crash
from tests.chain.test_running import chain, echo
from tests.support.effects import statuses


class Effects(Counter):
    """Makes steps that count their calls, and that can be held at a gate or made to fail."""

    def __init__(self):
        super().__init__()
        self.gates, self.broken = {}, set()

    def step(self, name, idempotent=False, **options):
        @ds.tool(idempotent=idempotent)
        async def act(item=None, **before):
            self[label := item or name] += 1
            if label in self.gates:
                await self.gates[label]
            if label in self.broken:
                raise OSError(f"{label} is down")
            return label + "".join(map(str, before.values()))

        return ds.ToolStep(name, act, **options)

    def gate(self, label):
        return self.gates.setdefault(label, Gate())


@pytest.fixture
def effects():
    return Effects()


async def pause_at(run, gate):
    await gate.reached
    pausing = run.pause()
    gate.open()
    return await pausing


async def test_pause_lets_the_running_step_finish_and_starts_no_sibling(runtime, effects):
    run = runtime.start(chain(*map(effects.step, "abcd"), max_workers=1))
    state = await pause_at(run, effects.gate("a"))
    assert statuses(state) == {"a": "finished", "b": "pending", "c": "pending", "d": "pending"}
    await run.resume()
    assert (await run.result()).status == "finished"
    assert effects == Counter("abcd")


async def test_a_diamond_resumed_from_every_record_joins_once(effects):
    def diamond():
        sides = [effects.step(name, True, dependencies="a") for name in "bc"]
        return chain(effects.step("a", True), *sides, effects.step("d", True, dependencies=["b", "c"]))

    whole = (await diamond().execute_async()).snapshot()
    for length in range(1, len(whole._records)):
        records = whole._records[:length]
        finished = {step for kind, _, step, _ in records if kind == "step_finished"}
        effects.clear()
        state = await diamond().execute_async(resume_from=ds.Snapshot(whole.id, whole.program, records))
        assert state.output["d"] == "dbaca"
        assert effects == Counter(set("abcd") - finished)


async def test_a_resume_keeps_the_chosen_branch_and_runs_only_the_remaining_items(store, effects):
    program = chain(
        effects.step("no", when="not input"), effects.step("each", when="input", for_each="input"), max_workers=1
    )
    async with ds.Runtime(store) as runtime:
        await pause_at(runtime.start(program, [*"wxyz"], id="r"), effects.gate("x"))
    assert effects == Counter("wx")
    async with ds.Runtime(store, programs=[program]) as runtime:
        await runtime.get("r").resume()
        assert (await runtime.get("r").result()).output == {"no": None, "each": [*"wxyz"]}
    assert effects == Counter("wxyz")


async def test_a_resume_retries_only_what_failed(runtime, effects):
    effects.broken = {"a", "y", "z", "taken"}
    program = chain(
        effects.step("a"),
        effects.step("behind", dependencies="a"),
        effects.step("each", for_each="input"),
        effects.step("taken"),
        effects.step("taker", dependencies="taken", join="settled"),
    )
    run = runtime.start(program, [*"xyz"])
    assert statuses(await run.result())["behind"] == "skipped"
    assert "behind" not in effects
    effects.broken = set()
    await run.resume()
    assert (await run.result()).output["behind"] == "behinda"
    assert effects == {"a": 2, "behind": 1, "x": 1, "y": 2, "z": 2, "taken": 1, "taker": 1}


async def test_a_run_resumes_with_fewer_workers(effects):
    effects.broken = {"a", "b"}
    steps = [effects.step(name) for name in "abcd"]
    failed = await chain(*steps).execute_async()
    effects.broken = set()
    state = await chain(*steps, max_workers=1).execute_async(resume_from=failed.snapshot())
    assert (state.status, effects) == ("finished", Counter("aabbcd"))


async def test_a_template_can_be_mended_before_a_resume(effects):
    def program(when, prompt):
        return chain(
            ds.LLMStep("a", prompt=prompt), effects.step("b", when=when), effects.step("c", when=when + "== 0")
        )

    failed = await program("input.typo.x", "old").execute_async({"n": 1})
    state = await program("input.n", "new").execute_async(resume_from=failed.snapshot())
    assert state.output == {"a": "old", "b": "b", "c": None}


async def test_removing_an_effect_that_ran_is_noticed(effects):
    question = ds.HumanStep("ok", prompt="?")
    waiting = await chain(effects.step("a"), question).execute_async()
    with pytest.raises(ds.ReplayMismatch, match="no longer asks for step a"):
        await chain(question).execute_async(resume_from=waiting.snapshot())


async def test_an_effect_cut_off_by_a_crash_is_in_doubt(store, effects):
    program = chain(effects.step("a"), effects.step("b", dependencies="a"))
    async with ds.Runtime(store) as runtime:
        runtime.start(program, id="r")
        await effects.gate("a").reached
        await crash(runtime)
    async with ds.Runtime(store, programs=[program]) as runtime:
        await (run := runtime.get("r")).resume()
        assert [question.kind for question in (await run.result()).questions] == ["in_doubt"]
        await run.answer({"result": "!"})
        assert (await run.result()).output == {"a": "!", "b": "b!"}
    assert effects == Counter("ab")


async def test_cancel_keeps_the_partial_text_and_skips_the_rest_until_a_resume(store):
    gate = Gate()
    model = ScriptedModel(["first", [*"01234", gate, *"56789"], "second", "third"])
    steps = [ds.LLMStep(name, prompt="?", dependencies=before) for name, before in (("a", []), ("b", "a"), ("c", "b"))]
    program = chain(*steps, model=model)
    async with ds.Runtime(store) as runtime:
        run = runtime.start(program, id="r")
        await gate.reached
        await run.cancel()
    async with ds.Runtime(store) as runtime:
        state = await runtime.get("r").state()
    assert [(step.skipped, step.error, step.partial) for step in state.steps] == [
        (False, None, None),
        (True, "cancelled by user", "01234"),
        (True, "cancelled by user", None),
    ]
    state = await program.execute_async(resume_from=ds.Snapshot.from_json(state.snapshot().to_json()))
    assert state.output == {"a": "first", "b": "second", "c": "third"}


async def test_a_message_reaches_only_the_model_steps_not_yet_started(runtime):
    gate = Gate()
    first = ScriptedModel([[gate, "one"]])
    run = runtime.start(
        chain(
            ds.LLMStep("a", prompt="a", model=first),
            *(ds.LLMStep(name, prompt=name, dependencies="a") for name in "bc"),
        )
    )
    await gate.reached
    await run.send("In euros.")
    gate.open()
    assert (await run.result()).output == {"a": "one", "b": "b|In euros.", "c": "c|In euros."}
    assert len(first.requests[0].messages) == 1


async def test_edited_settings_reach_the_step_that_the_run_is_held_before(runtime):
    model = echo()
    run = runtime.start(chain(ds.LLMStep("a", prompt="a", model=model)), breakpoints=["before_model:a"])
    await run.until("suspended")
    run.edit(settings={"temperature": 0})
    run.resume()
    await run.result()
    assert model.requests[0].settings == {"temperature": 0}


async def test_time_spent_paused_does_not_count_towards_the_timeout(runtime, effects):
    run = runtime.start(chain(effects.step("a"), effects.step("b", dependencies="a"), timeout=60))
    await pause_at(run, effects.gate("a"))
    await advance(runtime, 3600)
    await run.resume()
    assert (await run.result()).output["b"] == "ba"


async def test_a_chain_that_times_out_goes_on_after_a_resume(runtime, effects):
    run = runtime.start(chain(effects.step("a"), effects.step("b", True), effects.step("c"), timeout=60, max_workers=1))
    await effects.gate("b").reached
    await advance(runtime, 61)
    assert (await run.result()).error == "TimeoutError: Chain c took longer than its timeout of 60 s."
    assert effects == Counter("ab")
    effects.gate("b").open()
    await run.resume()
    assert ((await run.result()).status, effects) == ("finished", Counter("abbc"))


async def test_a_question_holds_only_the_steps_behind_it(runtime, effects):
    ok = ds.HumanStep("ok", prompt="Send {{ input }}?", answer=bool)
    run = runtime.start(chain(ok, effects.step("send", dependencies="ok"), effects.step("other"), max_workers=1), "it")
    assert [question.prompt for question in (await run.result()).questions] == ["Send it?"]
    assert effects == {"other": 1}
    with pytest.raises(ValueError, match="stays open"):
        await run.answer("perhaps")
    await run.answer(True)
    assert (await run.result()).output == {"ok": True, "send": "sendTrue", "other": "other"}


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
async def test_each_item_gets_its_own_answer(runtime, order):
    run = runtime.start(chain(ds.HumanStep("a", prompt="{{ item }}", for_each="input", timeout=60)), [*"xyz"])
    questions = (await run.result()).questions
    for index in order:
        await run.answer(questions[index].prompt.upper(), question=questions[index].id)
    assert (await run.result()).output == {"a": [*"XYZ"]}


async def test_nothing_runs_behind_an_unanswered_question_and_a_resume_asks_again(runtime, effects):
    run = runtime.start(chain(ds.HumanStep("ok", prompt="?", timeout=60), effects.step("send", dependencies="ok")))
    await run.result()
    await advance(runtime, 61)
    state = await run.until("failed")
    assert state.error == "TimeoutError: Nobody answered step ok in 60 s."
    assert (statuses(state)["ok"], statuses(state)["send"], effects) == ("failed", "skipped", {})
    await run.resume()
    assert len((await run.result()).questions) == 1
    await run.answer("yes")
    assert (await run.result()).output["send"] == "sendyes"


async def test_an_answer_after_the_deadline_is_refused(runtime):
    late = ds.ToolStep("then", lambda ok: ok or "default", dependencies="ok", join="settled")
    run = runtime.start(chain(ds.HumanStep("ok", prompt="?", timeout=60), late))
    await run.result()
    await advance(runtime, 61)
    with pytest.raises(ds.InvalidState):
        await run.answer("yes")
    assert (await run.result()).output["then"] == "default"


async def test_a_gated_tool_waits_for_approval_and_takes_an_edit(runtime):
    send = ds.tool(approval=True)(lambda input: f"sent to {input}")
    run = runtime.start(chain(ds.ToolStep("mail", send)), "all")
    assert [(each.kind, each.arguments) for each in (await run.result()).questions] == [("approval", {"input": "all"})]
    await run.answer({"approve": True, "arguments": {"input": "me"}})
    assert (await run.result()).output == {"mail": "sent to me"}


async def test_edited_instructions_reach_the_model_step_that_the_run_is_held_before(runtime):
    model = ScriptedModel(lambda request: request.instructions)
    steps = [ds.LLMStep(name, prompt="?", instructions="Old.", dependencies=[*after]) for name, *after in ("a", "ba")]
    run = runtime.start(chain(*steps, model=model), breakpoints=["before_model:b"])
    await run.until("suspended")
    await run.edit(instructions="New.")
    await run.resume()
    assert (await run.result()).output == {"a": "Old.", "b": "New."}
