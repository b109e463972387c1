import asyncio
import threading

import pytest

import dalsegno as ds
from dalsegno.journal.status import TRANSITIONS
from dalsegno.testing import Gate, ScriptedModel, crash
from tests.support.effects import Effects, in_a_row, statuses

call = ScriptedModel.call


@pytest.fixture(params=["same runtime", "another runtime"])
async def pair(request, store):
    """A runtime that drives, and the one that commands come from."""
    async with ds.Runtime(store) as driver, ds.Runtime(store) as other:
        yield driver, driver if request.param == "same runtime" else other


async def test_pause_lets_the_running_step_finish_and_starts_no_other(pair):
    ran, gate = Effects(), Gate()
    own = pair[0].start(in_a_row(ran.step("a", gate=gate), ran.step("b")))
    await gate.reached
    run = pair[1].get(own.id)
    paused = run.pause()
    assert (await run.state()).stopping == "pause"
    gate.open()
    state = await paused
    assert (state.status, state.stopping, statuses(state)) == ("paused", None, {"a": "finished"})
    with pytest.raises(ds.RunNotFinished):
        _ = state.output
    await own.resume()
    assert ((await run.result()).output, ran) == (["a", "b"], ["a", "b"])


async def test_resume_withdraws_a_pause_that_is_not_yet_reached(pair):
    gate = Gate()
    run_id = pair[0].start(in_a_row(Effects().step("a", gate=gate))).id
    await gate.reached
    run = pair[1].get(run_id)
    paused = run.pause()
    await run.resume()
    assert (await paused).status == "running"
    gate.open()
    assert (await run.result()).status == "finished"


async def test_cancel_overrides_pause_and_not_the_other_way(pair):
    gate = Gate()
    run_id = pair[0].start(in_a_row(Effects().step("a", gate=gate))).id
    await gate.reached
    run = pair[1].get(run_id)
    run.pause()
    cancelled = run.cancel()
    run.pause()
    assert (await run.state()).stopping == "cancel"
    gate.open()
    assert (await cancelled).status == "cancelled"


async def test_an_interrupt_stops_idempotent_steps_and_lets_others_finish():
    ran, reading, writing = Effects(), Gate(), Gate()
    read, write = ran.step("read", gate=reading, idempotent=True), ran.step("write", gate=writing)

    @ds.flow
    async def both():
        return await asyncio.gather(read(), write())

    async with ds.Runtime() as runtime:
        run = runtime.start(both)
        await writing.reached
        paused = run.pause(interrupt=True)
        await run.state()
        writing.open()
        assert statuses(await paused) == {"read": "interrupted", "write": "finished"}
        reading.open()
        await run.resume()
        await run.result()
    assert ran == ["read", "write", "read"]


async def test_a_step_that_outlasts_a_cancel_is_cut_off_and_in_doubt():
    ran, gate = Effects(), Gate()
    async with ds.Runtime() as runtime:
        run = runtime.start(in_a_row(ran.step("pay", gate=gate)))
        await gate.reached
        (step,) = (await run.cancel()).steps
        assert (step.skipped, step.error) == (True, "cancelled by user")
        await run.resume()
        assert ([question.kind for question in (await run.result()).questions], ran) == (["in_doubt"], ["pay"])


async def test_a_step_sees_that_the_run_is_stopping():
    @ds.step
    async def work():
        ds.context().run.cancel()
        with pytest.raises(ds.InvalidState, match="its own run"):
            await ds.context().run.result()
        await ds.context().run.state()
        return ds.context().stopping

    state = await in_a_row(work).execute_async()
    assert (state.status, state.steps[0].output) == ("cancelled", "cancel")


@pytest.mark.parametrize("when", ["just started", "paused", "suspended", "awaiting approval"])
async def test_cancel_ends_a_run_wherever_it_is(store, when):
    ran = Effects()
    agent = ds.Agent("a", model=ScriptedModel([call("pay")]), tools=[ran.tool("pay", approval=True)])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(agent, "Pay.")
        if when != "just started":
            await {"paused": run.pause, "suspended": run.suspend, "awaiting approval": run.result}[when]()
        state = await run.cancel()
        assert (state.status, state.questions, ran) == ("cancelled", [], [])
        with pytest.raises(ds.RunCancelled):
            _ = state.output
        with pytest.raises(ds.InvalidState):
            await run.answer(True)


async def test_a_cancel_in_mid_stream_keeps_the_chunks_so_far_and_runs_no_tool(store):
    ran, gate = Effects(), Gate()
    model = ScriptedModel([[*"01234", call("pay"), gate, *"56789"]])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(ds.Agent("a", model=model, tools=[ran.tool("pay")]), "Count.")
        await gate.reached
        await run.cancel()
    async with ds.Runtime(store) as other:
        (step,) = (await other.get(run.id).state()).steps
    assert (step.partial, step.skipped, ran) == ("01234", True, [])


async def test_a_pause_stops_a_nested_agent_after_its_current_round():
    ran, gate = Effects(), Gate()
    inner = ds.Agent("inner", model=ScriptedModel([call("dig")] * 4 + ["dug"]), tools=[ran.tool("dig", gate=gate)])
    outer = ds.Agent("outer", model=ScriptedModel([call("inner", input="Dig."), "done"]), tools=[inner])
    async with ds.Runtime() as runtime:
        run = runtime.start(outer, "Go.")
        await gate.reached
        paused = run.pause()
        gate.open()
        assert ((await paused).status, ran) == ("paused", ["dig"])
        await run.resume()
        assert ((await run.result()).output, ran) == ("done", ["dig"] * 4)


def test_a_stop_from_another_thread_applies_from_the_moment_of_the_call(store):
    ran, gate = Effects(), Gate()
    with ds.Runtime(store) as runtime:
        run = runtime.start(in_a_row(ran.step("a", gate=gate), ran.step("b")))
        gate.reached.wait()
        thread = threading.Thread(target=lambda: (run.pause(), gate.open()))
        thread.start()
        thread.join()
        assert (run.result().wait().status, ran) == ("paused", ["a"])


async def test_resuming_a_finished_run_runs_nothing(store):
    ran = Effects()
    async with ds.Runtime(store) as runtime:
        run = runtime.start(in_a_row(ran.step("a")))
        before = await run.result()
        await run.resume()
        assert (await run.pause(), await run.cancel(), ran) == (before, before, ["a"])


async def test_closing_leaves_running_runs_queued_and_suspended_ones_paused(store):
    ran, gate = Effects(), Gate()

    @ds.step
    async def a():
        await gate
        while not ds.context().stopping:
            await asyncio.sleep(0)

    job = in_a_row(a, ran.step("b"))
    async with ds.Runtime(store) as runtime:
        await runtime.start(job, id="suspended").suspend()
        runtime.start(job, id="running")
        await gate.reached
        gate.open()
    async with ds.Runtime(store) as runtime:
        assert {run.id: run.status for run in await runtime.runs()} == {"running": "queued", "suspended": "paused"}
    async with ds.Runtime(store, programs=[job], worker=True) as runtime:
        assert ((await runtime.get("running").result()).status, ran) == ("finished", ["b"])


async def test_a_step_that_outlasts_the_close_timeout_is_in_doubt(store):
    gate = Gate()
    job = in_a_row(Effects().step("pay", gate=gate))
    async with ds.Runtime(store, close_timeout=0) as runtime:
        runtime.start(job, id="j")
        await gate.reached
    assert [question.kind for question in (await job.execute_async(store=store, id="j")).questions] == ["in_doubt"]


async def test_a_stop_that_a_dead_owner_never_reached_still_applies(store):
    ran, gate = Effects(), Gate()
    job = in_a_row(ran.step("a", gate=gate, idempotent=True))
    async with ds.Runtime(store) as runtime:
        run = runtime.start(job)
        await gate.reached
        run.pause()
        await run.state()
        await crash(runtime)
    async with ds.Runtime(store, programs=[job], worker=True) as runtime:
        await runtime.get(run.id).until("paused")
    assert ran == ["a"]


def test_the_table_covers_every_status():
    assert set(TRANSITIONS) == set(ds.Status)
