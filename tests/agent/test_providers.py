"""Whole agents on each wire format. The strict servers fail a test if any request breaks a history rule."""

import asyncio
import itertools
import os
import subprocess
import sys

import pydantic
import pytest

import dalsegno as ds
from dalsegno.stores.memory import MemoryStore
from dalsegno.testing import Gate, advance, crash
from tests.support.effects import Effects
from tests.support.strict import KEY, Break, Call, Fault, Hold, Say, Think

POINTS = [
    "before_model:model",
    "chunk:model",
    "after_model:model",
    "before_tool:a",
    "before_tool:b",
    "after_tool:a",
    "after_tool:b",
    "before_model:model#2",
    "before_tool:c",
    "after_tool:c",
    "chunk:model#3",
    "after_model:model#3",
]


def errands(seen):
    """Two calls at once, then one, then the answer."""
    called = {text for role, text in seen.turns if role == "call"}
    if "a" not in called:
        return Say(Think("Hm."), "Loo", "king.", Call("a"), Call("b"))
    return Say(Think("So."), "Do", "ne.") if "c" in called else Say(Think("Next."), Call("c", ""))


async def stop_at(run, point):
    """From a run that is held at its first model call."""
    tag, _, path = point.partition(":")
    name, _, occurrence = path.partition("#")
    await run.until("suspended")
    if tag != "before_model":
        for _ in range(int(occurrence or 1) - 1):
            await run.resume()
            await run.until("suspended")
        await run.edit(breakpoints=[f"{tag}:{name}"])
    for _ in range(int(occurrence or 1) - 1 if tag == "before_model" else 1):
        await run.resume()
        await run.until("suspended")
    assert (await run.state()).suspended_at.startswith(tag)
    await run.edit(breakpoints=[])


@pytest.mark.parametrize("stop", ["pause", "cancel", "edit", "crash"])
async def test_a_run_stopped_at_any_point_goes_on_with_a_valid_history(strict, stop):
    strict.respond, model = errands, strict.model()
    async with ds.Runtime() as keeps_the_client_open:
        await keeps_the_client_open.start(ds.Agent("x", model=model), "Go.").result()
        for point in POINTS:
            effects, store = Effects(), MemoryStore()
            agent = ds.Agent("x", model=model, instructions="Old.", tools=[effects.tool(name) for name in "abc"])
            async with ds.Runtime(store) as runtime:
                run = runtime.start(agent, "Go.", id="r", session="s", breakpoints=["before_model"])
                await stop_at(run, point)
                if stop == "edit":
                    messages = (await run.state()).messages
                    await run.edit(instructions="New.", messages=[{"role": "user", "text": "Run."}, *messages[1:]])
                await {"cancel": run.cancel, "crash": lambda: crash(runtime)}.get(stop, run.pause)()
            async with ds.Runtime(store, programs=[agent]) as runtime:
                if stop == "cancel":  # the session's next run must be accepted too
                    await runtime.start(ds.Agent("y", model=model), "Well?", session="s").result()
                await runtime.get("r").resume("Hurry.")
                state = await runtime.get("r").result()
            last = strict.requests[-1]
            assert (point, state.output, sorted(effects)) == (point, "Done.", ["a", "b", "c"])
            assert [text for role, text in last.turns if role == "tool"] == ["a", "b", "c"]
            assert str(last.turns).count("Hurry.") == 1
            assert (last.instructions, last.turns[0][1][:2]) == (("New.", "Ru") if stop == "edit" else ("Old.", "Go"))


@pytest.mark.parametrize("stop", ["interrupt", "cancel", "crash"])
async def test_a_reply_cut_at_any_piece_is_asked_for_again_and_none_of_its_calls_runs(strict, stop):
    pieces, model = [Think("Hm."), "Loo", "king.", Call("a"), Call("b")], strict.model()
    for cut in range(len(pieces) + 1):
        effects, hold, store = Effects(), Hold(), MemoryStore()
        agent = ds.Agent("x", model=model, tools=[effects.tool(name) for name in "ab"])
        strict.script(Say(*pieces[:cut], hold, *pieces[cut:]), Say(*pieces), "Done.")
        async with ds.Runtime(store) as runtime:
            run = runtime.start(agent, "Go.", id="r")
            await hold.reached
            await (
                crash(runtime) if stop == "crash" else run.cancel() if stop == "cancel" else run.pause(interrupt=True)
            )
            await hold.dropped
        assert effects == []
        async with ds.Runtime(store, programs=[agent]) as runtime:
            await runtime.get("r").resume()
            assert (await runtime.get("r").result()).output == "Done."
        assert (strict.requests[-2].turns, sorted(effects)) == ([("user", "Go.")], ["a", "b"])


async def test_a_killed_process_leaves_a_history_that_another_continues(strict_responses, tmp_path):
    script = (
        "import os, sys, dalsegno as ds\n"
        "def a(): return 'a'\n"
        "def b(): return 'b'\n"
        "def c(): os.kill(os.getpid(), 9)\n"
        "ds.Agent('x', model=sys.argv[1], tools=[a, b, c]).execute('Go.', id='r', store=sys.argv[2])"
    )
    strict, effects, store = strict_responses, Effects(), tmp_path / "runs.db"
    strict.respond = errands
    assert (
        subprocess.run([sys.executable, "-c", script, strict.name, store], env=os.environ | strict.env).returncode == -9
    )
    agent = ds.Agent("x", model=strict.model(), tools=[effects.tool(name) for name in "abc"])
    async with ds.Runtime(store, programs=[agent]) as runtime:
        run = runtime.get("r")
        await run.resume("Hurry.")
        assert [each.kind for each in (await run.result()).questions] == ["in_doubt"]
        await run.answer({"result": "c"})
        assert ((await run.result()).output, effects) == ("Done.", [])
    assert strict.requests[-1].turns[-2:] == [("tool", "c"), ("user", "Hurry.")]


async def hurried(runtime, run):
    """The run's events, with each back-off skipped."""
    events = []
    async for event in run.events():
        events.append(event)
        if event.type == "step_retrying":
            await advance(runtime, 60)
    return events


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(429, headers={"retry-after": "30"}), "rate limited"),
        (Fault(503), "failed (503"),
        (Say("Par", Break()), "connection"),
        (Say(Call("a", '{"x": 1}'), Break(cleanly=True)), "stream"),
        (Say("Par", Fault(500)), "failed"),
    ],
    ids=["429", "503", "broken", "ended early", "error in the stream"],
)
async def test_a_passing_fault_is_retried(strict, fault, cause):
    effects = Effects()
    strict.script(fault, "Whole.")
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=strict.model(), tools=[effects.tool("a")]), "Go.")
        (retry,) = [event for event in await hurried(runtime, run) if event.type == "step_retrying"]
        state = await run.result()
    assert cause in retry.data["error"]["message"]
    assert ([message.text for message in state.messages], effects) == (["Go.", "Whole."], [])
    if isinstance(fault, Fault) and fault.headers:
        assert retry.data["until"] - retry.time.timestamp() == pytest.approx(30, abs=5)


async def test_a_stalled_stream_is_given_up_and_retried(strict):
    strict.script(Say("Par", hold := Hold()))
    strict.respond = lambda seen: "Whole."
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=strict.model(), settings={"timeout": 0.3}), "Go.")
        retry, *_ = [event for event in await hurried(runtime, run) if event.type == "step_retrying"]
        assert ((await run.result()).output, "went silent" in retry.data["error"]["message"]) == ("Whole.", True)
        await hold.dropped


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([Fault(500)] * 6, "failed (500"),
        ([Say("Par", Call("a"), finish="length")], "limit of output tokens"),
        ([Say("No.", finish="refusal")], "refused to answer"),
        ([Fault(401, f"Incorrect API key provided: {KEY}.")], "API key was refused"),
        ([Fault(400, "prompt is too long")], "max_context_tokens"),
    ],
    ids=["500", "length", "refusal", "key", "overflow"],
)
async def test_a_lasting_fault_is_reported_with_its_cause_and_the_run_can_be_resumed(strict, faults, cause):
    effects = Effects()
    strict.script(Say(Think("Hm."), Call("a")), *faults, "Done.")
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=strict.model(), tools=[effects.tool("a")]), "Go.")
        await hurried(runtime, run)
        state = await run.result()
        assert (state.status, cause in state.error) == ("failed", True)
        assert KEY not in str(state.snapshot().to_json())
        await run.resume()
        assert ((await run.result()).output, effects) == ("Done.", ["a"])
    assert strict.requests[-1].turns == [("user", "Go."), ("call", "a"), ("tool", "a")]


async def test_broken_arguments_and_repeated_ids_go_back_in_a_form_that_is_accepted(strict):
    effects = Effects()
    strict.script(Say(Call("a", '{"x": ', id="same"), Call("a", id="same"), Call("nope", id="")), "Done.")
    state = await ds.Agent("x", model=strict.model(), tools=[effects.tool("a")]).execute_async("Go.")
    broken, good, unknown = [text for role, text in strict.requests[1].turns if role == "tool"]
    assert (state.output, effects, good) == ("Done.", ["a"], "a")
    assert ("not valid JSON" in broken, "no tool 'nope'" in unknown) == (True, True)


@pytest.mark.parametrize(("stop", "status"), [("pause", "paused"), ("cancel", "cancelled")])
@pytest.mark.parametrize("wait", ["3600", "9" * 400], ids=["an hour", "for ever"])
async def test_a_long_back_off_does_not_delay_a_stop(strict_chat, stop, status, wait):
    strict_chat.script(Fault(429, headers={"retry-after": wait}), "Done.")
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=strict_chat.model()), "Go.")
        await run.until("waiting")
        assert (await getattr(run, stop)()).status == status
        await advance(runtime, 86_400)
        await run.resume()
        assert (await run.result()).output == "Done."


@pytest.mark.parametrize("limit", ["per_minute", "max_concurrent"])
async def test_a_call_that_waits_for_a_limit_does_not_delay_a_pause(strict_chat, limit):
    strict_chat.script(Say(hold := Hold(), "First."), "Second.")
    agent = ds.Agent("x", model=strict_chat.model(**{limit: 1}))
    async with ds.Runtime() as runtime:
        first = runtime.start(agent, "One.")
        await hold.reached
        second = runtime.start(agent, "Two.")
        async for event in second.events():
            if event.type == "step_started":
                break
        assert ((await second.pause()).status, len(strict_chat.requests)) == ("paused", 1)
        pausing = first.pause()
        await first.state()
        hold.open()
        assert (await pausing).steps[0].output == "First."


async def test_max_concurrent_is_shared_by_the_runs_of_one_model(strict_chat):
    holds = [Hold() for _ in range(5)]
    strict_chat.script(*(Say(hold, "Done.") for hold in holds))
    agent = ds.Agent("x", model=strict_chat.model(max_concurrent=2))
    async with ds.Runtime() as runtime:
        runs = [runtime.start(agent, "Go.") for _ in holds]
        for done, (hold, following) in enumerate(itertools.pairwise(holds)):
            await following.reached
            assert len(strict_chat.requests) == done + 2
            hold.open()
        holds[-1].open()
        assert {state.output for state in await asyncio.gather(*(run.result() for run in runs))} == {"Done."}


@pytest.mark.parametrize("prefix", ["openai", "openai-responses", "anthropic", "ollama"])
async def test_a_real_model_calls_a_tool_and_answers_the_message_of_a_resume(llama, prefix, tmp_path):
    gate, asked = Gate(), []

    async def get_weather(city: str) -> str:
        """Today's weather for a city."""
        asked.append(city)
        await gate
        return f"It is 17 degrees in {city}."

    agent = ds.Agent("x", model=llama.model(prefix), tools=[get_weather])
    async with ds.Runtime(tmp_path / "runs.db") as runtime:
        run = runtime.start(agent, "Tell me about Oslo.", session="s")
        await gate.reached
        pausing = run.pause()
        gate.open()
        await pausing
    async with ds.Runtime(tmp_path / "runs.db", programs=[agent]) as runtime:
        run = await runtime.resumable("s")
        await run.resume("How many degrees is it in Oslo?")
        spoken = "".join([text async for text in run.text()])
        state = await run.result()
    assert (asked, "17" in state.output, spoken) == (["Oslo"], True, state.output)
    assert min(state.usage.input_tokens, state.usage.output_tokens) > 10


async def test_a_real_model_gives_typed_output(llama):
    class Person(pydantic.BaseModel):
        name: str
        age: int

    agent = ds.Agent("x", model=llama.model(), output=Person)
    assert (await agent.execute_async("Ada is 36. Give her name and age.")).output == Person(name="Ada", age=36)
