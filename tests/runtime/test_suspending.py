import asyncio

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel
from tests.support.effects import Effects, in_a_row, statuses

call = ScriptedModel.call
TAGS = [
    "before_model",
    "chunk",
    "after_model",
    "before_tool",
    "after_tool",
    "before_tool:dig",
    "before_step",
    "after_step",
]


def digger(ran, **options):
    model = ScriptedModel([["Let ", "me.", call("dig")], ["Found ", "it."]])
    return ds.Agent("digger", model=model, instructions="Dig.", tools=[ran.tool("dig", **options)]), model


@pytest.mark.parametrize("tag", TAGS)
async def test_an_edit_at_each_safe_point_reaches_the_next_request(store, tag):
    ran = Effects()
    agent, model = digger(ran)
    async with ds.Runtime(store) as runtime, ds.Runtime(store) as other:
        run = runtime.start(agent, "Go.")
        state = await run.suspend(at=tag)
        assert (state.status, state.suspended_at, state.stopping) == ("suspended", tag, None)
        assert ran == (["dig"] if tag == "after_tool" else [])
        asked = len(model.requests)
        messages = [{"role": "user", "text": "Go deep."}, *state.messages[1:]]
        await other.get(run.id).edit(instructions="Dig deep.", messages=messages, settings={"temperature": 0})
        await other.get(run.id).resume()
        assert (await run.result()).output == "Found it."
    request = model.requests[asked]
    assert (request.instructions, request.messages[0].text, request.settings) == (
        "Dig deep.",
        "Go deep.",
        {"temperature": 0},
    )


async def test_breakpoints_stop_at_each_parallel_call():
    ran, stops = Effects(), []
    model = ScriptedModel([[call("a"), call("b")], "done"])
    agent = ds.Agent("two", model=model, tools=[ran.tool("a"), ran.tool("b")])
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Go.", breakpoints=["before_tool"])
        while (await run.until("suspended")).status == "suspended":
            stops.append(list(ran))
            await run.resume()
    assert stops == [[], ["a"]]


async def test_a_run_is_suspended_only_when_all_its_branches_are_held():
    ran, gate = Effects(), Gate()
    slow, quick, after = ran.step("slow", gate=gate), ran.step("quick"), ran.step("after")

    @ds.flow
    async def job():
        await asyncio.gather(slow(), in_a_row(quick, after)())

    async with ds.Runtime() as runtime:
        run = runtime.start(job)
        first, second = run.suspend(at="before_step:after"), run.suspend(at="before_step:after")
        async for event in run.events():
            if event.type == "step_finished":
                break
        assert (await run.state()).status == "running"
        gate.open()
        assert [state.status for state in (await first, await second, await run.suspend())] == ["suspended"] * 3
        assert sorted(ran) == ["quick", "slow"]


@pytest.mark.parametrize("sync", [False, True])
async def test_a_safe_point_holds_inside_a_step_without_using_up_its_timeout(sync):
    gate = Gate()

    async def in_loop():
        before = await ds.safe_point()
        await gate
        return [before, await ds.safe_point("midway")]

    def in_thread():
        before = ds.safe_point().wait()
        gate.wait()
        return [before, ds.safe_point("midway").wait()]

    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(ds.step(timeout=1)(in_thread if sync else in_loop)))
        await gate.reached
        suspended = run.suspend()
        gate.open()
        assert (await suspended).suspended_at == "midway"
        with pytest.raises(TimeoutError):
            await run.result(timeout=1.1)
        await run.resume()
        assert (await run.result()).output == [[False, True]]


async def test_suspendable_holds_in_a_flow_and_in_a_step_and_a_pause_thaws_it():
    @ds.suspendable
    async def think():
        return "thought"

    @ds.step
    async def work():
        return await think()

    @ds.flow
    async def job():
        return [await think(), await work()]

    assert await think() == "thought"
    async with ds.Runtime() as runtime:
        run = runtime.start(job, breakpoints=["think"])
        assert statuses(await run.until("suspended")) == {}
        await run.resume()
        assert statuses(await run.until("suspended")) == {"work": "running"}
        assert statuses(await run.pause()) == {"work": "finished"}


async def test_a_stream_is_buffered_while_suspended():
    gate, rest = Gate(), Gate()
    agent = ds.Agent("a", model=ScriptedModel([["one ", gate, "two ", rest, "three"]]))
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Count.")
        await gate.reached
        assert (await run.suspend()).suspended_at == "chunk"
        gate.open()
        await rest.reached
        assert (await run.state()).steps[0].partial == "one "
        rest.open()
        await run.resume()
        assert "".join([text async for text in run.text()]) == "two three"
        assert (await run.result()).output == "one two three"


async def test_a_suspend_that_times_out_is_withdrawn():
    gate = Gate()
    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(Effects().step("a", gate=gate)))
        await gate.reached
        with pytest.raises(TimeoutError, match="not suspended"):
            await run.suspend(timeout=0.01)
        gate.open()
        assert (await run.result()).status == "finished"


@pytest.mark.parametrize("turns", range(12))
async def test_a_resume_that_races_the_suspension_never_leaves_the_run_parked(turns):
    step = Effects().step("a")
    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(*[step] * 5))
        run.suspend()
        for _ in range(turns):
            await asyncio.sleep(0)
        run.resume()
        assert (await run.result()).status == "finished"


async def test_a_resume_from_a_plain_thread_wakes_an_idle_loop():
    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(Effects().step("a")))
        await run.suspend()
        assert (await asyncio.to_thread(lambda: (run.resume(), run.result().wait())[1])).status == "finished"


async def test_an_edit_needs_a_stopped_run_and_a_valid_history():
    gate = Gate()
    agent, _ = digger(Effects(), gate=gate)
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Go.")
        await gate.reached
        with pytest.raises(ds.InvalidState, match="Suspend or pause"):
            await run.edit(memory={"a": 1})
        paused = run.pause()
        gate.open()
        user, assistant, results = (await paused).messages
        for broken in ([user, assistant], [user, results], [assistant, results], [user, assistant, user, results], []):
            with pytest.raises(ValueError):
                await run.edit(messages=broken)
        assert (await run.state()).messages == [user, assistant, results]


async def test_an_edit_reaches_the_held_call_and_leaves_earlier_steps_alone(store):
    @ds.step
    async def budget():
        return ds.context().memory["budget"]

    async with ds.Runtime(store) as runtime:
        run = runtime.start(in_a_row(budget, budget, budget), memory={"budget": 1}, breakpoints=["before_step"])
        await run.until("suspended")
        await run.resume()
        await run.until("suspended")
        run.edit(memory={"budget": 2})
        await run.resume()
        await run.until("suspended")
        run.pause()
        await run.until("paused")
        run.edit(memory={"budget": 3}, breakpoints=[])
        run.resume()
        assert (await run.result()).output == [1, 2, 3]


async def test_a_fork_tries_another_path_and_leaves_the_original_alone(store):
    ran = Effects()
    model = ScriptedModel(lambda request: request.instructions if len(request.messages) > 1 else call("dig"))
    agent = ds.Agent("a", model=model, instructions="first", tools=[ran.tool("dig")])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(agent, "Go.", session="s")
        original = await run.result()
        with pytest.raises(ValueError, match="Did you mean 'model#2'"):
            await run.fork(before="model2")
        fork = await run.fork(before="model#2")
        state = await fork.state()
        assert (state.status, state.session, list(statuses(state))) == ("paused", None, ["model", "dig"])
        fork.edit(instructions="second")
        fork.resume()
        assert ((await fork.result()).output, await run.state(), ran) == ("second", original, ["dig"])
