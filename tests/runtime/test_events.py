import asyncio

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel, crash
from tests.support.effects import Effects, in_a_row


def said(events):
    return "".join(event.data["text"] for event in events if event.type == "text")


@pytest.mark.parametrize("local", [True, False])
async def test_a_reader_who_joins_midway_gets_everything_once(store, local):
    gate = Gate()
    model = ScriptedModel([["A ", ScriptedModel.call("dig")], ["B ", "C ", gate, "D"]])
    async with ds.Runtime(store) as runtime, ds.Runtime(store) as other:
        run = runtime.start(ds.Agent("a", model=model, tools=[Effects().tool("dig")]), "Go.")
        await gate.reached
        live = []
        async for event in (runtime if local else other).get(run.id).events():
            live.append(event)
            if said(live) == "A B C ":
                gate.open()
        stored = [event async for event in other.get(run.id).events()]
        rest = [event async for event in other.get(run.id).events(after=5)]
    assert said(live) == said(stored) == "A B C D"
    assert [each for each in live if each.type != "text"] == [each for each in stored if each.type != "text"]
    assert [event.seq for event in stored] == list(range(1, len(stored) + 1))
    assert [event.seq for event in live] == sorted(event.seq for event in live)
    assert rest == stored[5:]


def test_text_streams_chunk_by_chunk_to_a_plain_for_loop():
    gate = Gate()
    with ds.Runtime() as runtime:
        text = runtime.start(ds.Agent("a", model=ScriptedModel([["one", gate, "two", "three"]])), "Go.").text()
        assert next(text) == "one"
        gate.open()
        assert list(text) == ["two", "three"]


async def test_text_that_reached_the_store_survives_a_crash_and_a_retry_has_a_new_attempt(store):
    agent = ds.Agent("a", model=ScriptedModel([["half", Gate()], "whole"]))
    async with ds.Runtime(store) as runtime, ds.Runtime(store, programs=[agent]) as other:
        await runtime.start(agent, "Go.", id="j").state()
        run = other.get("j")
        assert await anext(run.text()) == "half"
        await crash(runtime)
        assert (await run.result()).steps[0].partial == "half"
        await run.resume()
        assert [text async for text in run.text()] == ["whole"]
        texts = [event.data async for event in run.events() if event.type == "text"]
    assert [(data["text"], data["attempt"], data["offset"]) for data in texts] == [("half", 1, 0), ("whole", 2, 0)]


async def test_a_stream_that_nobody_reads_holds_nothing_up(store):
    async with ds.Runtime(store) as runtime:
        run = runtime.start(ds.Agent("a", model=ScriptedModel([["x"] * 30_000])), "Go.")
        unread = run.text()
        assert (await run.result()).output == "x" * 30_000
        assert "".join([text async for text in unread]) == "x" * 30_000


async def test_a_reader_who_answers_without_waiting_reads_on():
    @ds.flow
    async def asker():
        return await ds.ask("Well?")

    async with ds.Runtime() as runtime:
        run = runtime.start(asker)
        async for event in run.events():
            if event.type == "question_asked":
                run.answer("fine")
    assert event.data == {"status": "finished", "output": "fine"}


async def test_listeners_get_every_event_and_cannot_hold_up_or_break_a_run(store, caplog):
    gate, slow, quick, own = Gate(), [], [], []

    def blocking(event):
        gate.wait()
        slow.append(event)

    async def raising(event):
        quick.append(event)
        raise RuntimeError("listener bug")

    @ds.step
    def work():
        ds.context().emit("progress", {"done": 1})

    @ds.flow
    async def job():
        await work()
        return await ds.ask("Well?")

    async with ds.Runtime(store, listeners=[blocking, raising]) as runtime:
        run = runtime.start(job, listeners=[own.append])
        await run.result()
        await run.answer("fine")
        stored = [event async for event in run.events()]
        gate.open()
    assert slow == quick == own == stored
    assert [event.data["payload"] for event in stored if event.type == "step_event"] == [{"done": 1}]
    assert "listener bug" in caplog.text


async def test_a_listener_that_falls_far_behind_catches_up_from_the_store():
    gate, seen = Gate(), []
    step = Effects().step("a")

    async def slow(event):
        await gate
        seen.append(event.seq)

    async with ds.Runtime(listeners=[slow]) as runtime:
        await runtime.start(in_a_row(*[step] * 10_100)).result()
        gate.open()
    assert seen == list(range(1, 20_204))


async def test_until_sees_a_status_that_has_already_passed():
    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(Effects().step("a")), breakpoints=["before_step"])

        async def resume_at_once():
            await run.until("suspended")
            run.resume()

        _, state = await asyncio.gather(resume_at_once(), run.until("suspended"))
    assert (state.status, state.steps) == ("suspended", [])
