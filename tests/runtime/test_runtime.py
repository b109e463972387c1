import asyncio
import gc
import signal
import threading
from contextlib import aclosing
from pathlib import Path

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel, advance
from tests.postgres.waiting import eventually
from tests.support.effects import Effects, in_a_row, statuses


@ds.flow
async def asker():
    return await ds.ask("Well?")


async def test_the_same_id_gives_the_same_run(store):
    ran = Effects()
    job = in_a_row(ran.step("a"))
    async with ds.Runtime(store) as runtime:
        first, second = runtime.start(job, id="j"), runtime.start(job, id="j")
        assert (await first.result(), ran) == (await second.result(), ["a"])
        with pytest.raises(ds.InvalidState, match="program row, not asker"):
            await runtime.start(asker, id="j").result()


async def test_an_unknown_run_is_reported_on_first_use(store):
    async with ds.Runtime(store) as runtime:
        run = runtime.get("nobody")
        for use in (run.state, run.result, run.pause, run.resume, run.fork, run.delete, lambda: anext(run.events())):
            with pytest.raises(ds.RunNotFound):
                await use()
        with pytest.raises(ds.RunNotFound):
            await runtime.resumable("empty")


async def test_runs_are_listed_newest_first_filtered_and_paged(store):
    async with ds.Runtime(store) as runtime:
        for number in range(4):
            await runtime.start(
                asker, id=str(number), session="s" if number % 2 else None, metadata={"n": number}
            ).result()
        await runtime.get("3").cancel()

        async def ids(**filters):
            return "".join(run.id for run in await runtime.runs(**filters))

        assert [await ids(), await ids(limit=2, before="3"), await ids(session="s")] == ["3210", "21", "31"]
        assert [await ids(status="cancelled"), await ids(asking=True), await ids(program="other")] == ["3", "210", ""]
        assert (await runtime.resumable("s")).id == "1"
        assert (await runtime.runs(limit=1))[0].metadata == {"n": 3}


async def test_a_run_with_an_owner_cannot_be_deleted(store):
    async with ds.Runtime(store) as runtime:
        run = runtime.start(in_a_row(Effects().step("a")))
        await run.suspend()
        with pytest.raises(ds.InvalidState, match="owner"):
            await run.delete()
        await run.cancel()
        await run.delete()
        assert await runtime.runs() == []


async def test_a_worker_takes_on_what_a_runtime_without_the_program_queued(store):
    await asker.execute_async(store=store, id="a")
    async with ds.Runtime(store) as desk, ds.Runtime(store, programs=[asker], worker=True):
        await desk.get("a").answer("fine")
        assert (await desk.get("a").result()).output == "fine"


async def test_a_worker_leaves_a_changed_program_paused_with_the_error(store):
    gate = Gate()
    async with ds.Runtime(store) as runtime:
        run = runtime.start(in_a_row(Effects().step("old", gate=gate)), id="j")
        await gate.reached
        run.pause()
        gate.open()
    async with ds.Runtime(store) as desk, ds.Runtime(store, programs=[in_a_row()], worker=True):
        await desk.get("j").resume()
        state = await desk.get("j").result()
    assert (state.status, state.error.startswith("ReplayMismatch")) == ("paused", True)


@pytest.mark.parametrize("worker", [False, True])
async def test_an_urgent_run_displaces_the_lowest_which_returns_by_itself(store, worker):
    ran, began = [], Gate()

    @ds.step
    async def work(name):
        ran.append(name)
        if name == "low":
            await began
            await eventually(lambda: ds.context().stopping)  # on PostgreSQL a worker hears of it by its job queue

    @ds.flow
    async def job(names: list[str]):
        for name in names:
            await work(name)

    async with ds.Runtime(store, max_running=1, worker=worker) as runtime:
        low = runtime.start(job, ["low", "more"])
        await began.reached
        others = [runtime.start(job, ["usual"]), runtime.start(job, ["urgent"], priority=5)]
        assert [(await run.state()).status for run in others] == ["queued", "queued"]
        began.open()
        await low.result()
    assert ran == ["low", "urgent", "usual", "more"]


async def test_with_no_room_at_all_every_run_is_left_to_the_workers(store):
    @ds.step
    async def where():
        return ds.context().deps

    @ds.flow
    async def job():
        return [await where(), await ds.ask("Go?"), await where()]

    async with ds.Runtime(store, deps="front", max_running=0) as front:
        run = front.start(job, priority=9)
        assert (await run.state()).status == "queued"
        async with ds.Runtime(store, deps="worker", programs=[job], worker=True):
            assert (await run.result()).status == "waiting"
            await run.answer("Yes.")
            assert (await run.result()).output == ["worker", "Yes.", "worker"]
    with pytest.raises(ValueError, match="worker=False"):
        ds.Runtime(store, max_running=0, worker=True)


async def test_max_running_holds_for_resumed_runs_too():
    inside, most = [], []

    @ds.step
    async def work():
        inside.append(1)
        for _ in range(20):
            await asyncio.sleep(0)
        most.append(len(inside))
        inside.pop()

    @ds.flow
    async def job():
        await ds.ask("Go?")
        await work()
        await asyncio.sleep(60)
        await work()

    async with ds.Runtime(max_running=2) as runtime:
        runs = [runtime.start(job) for _ in range(10)]
        await asyncio.gather(*(run.result() for run in runs))
        await asyncio.gather(*(run.answer(True) for run in runs))
        await asyncio.gather(*(run.until("waiting") for run in runs))
        await advance(runtime, 61)
        await asyncio.gather(*(run.result() for run in runs))
    assert (len(most), max(most)) == (20, 2)


async def test_a_snapshot_carries_a_run_to_another_store(store):
    ran = Effects()
    pay = ran.step("pay")

    @ds.flow
    async def order():
        return [await pay(), await ds.ask("Ship?")]

    before = await order.execute_async(memory={"a": 1}, metadata={"user": "u"})
    snapshot = ds.Snapshot.from_json(before.snapshot().to_json())
    with pytest.raises(ValueError, match=r"program order, so asker"):
        await asker.execute_async(resume_from=snapshot)
    async with ds.Runtime(store, programs=[order]) as runtime:
        run = await runtime.restore(snapshot)
        state = await run.state()
        for field in ("id", "status", "steps", "memory", "metadata", "questions"):
            assert getattr(state, field) == getattr(before, field)
        await run.answer("yes")
        assert ((await run.result()).output, ran) == (["pay", "yes"], ["pay"])
        assert (await (await runtime.restore(snapshot)).state()).status == "finished"


async def test_a_snapshot_of_a_running_step_arrives_paused_with_that_step_in_doubt():
    gate = Gate()
    job = in_a_row(Effects().step("pay", gate=gate))
    async with ds.Runtime() as runtime:
        run = runtime.start(job)
        await gate.reached
        snapshot = (await run.state()).snapshot()
        gate.open()
        assert (await (await runtime.restore(snapshot, id="copy")).state()).status == "paused"
    assert [question.kind for question in (await job.execute_async(resume_from=snapshot)).questions] == ["in_doubt"]


async def test_a_wait_that_would_deadlock_raises():
    async with ds.Runtime() as runtime:
        with pytest.raises(ds.InvalidState, match="Use await"):
            runtime.start(asker).result().wait()


def test_a_wait_that_times_out_leaves_the_call_under_way():
    gate = Gate()
    with ds.Runtime() as runtime:
        result = runtime.start(in_a_row(Effects().step("a", gate=gate))).result()
        with pytest.raises(TimeoutError):
            result.wait(0.01)
        gate.open()
        assert result.wait().output == ["a"]


async def test_a_dropped_failure_is_logged(caplog):
    async with ds.Runtime() as runtime:
        runtime.get("nobody").pause()
    gc.collect()
    assert "no run 'nobody'" in caplog.text


def test_a_runtime_that_is_not_open_says_so():
    runtime = ds.Runtime()
    with pytest.raises(ds.InvalidState, match="not open"):
        runtime.start(asker)
    with runtime:
        run = runtime.start(asker)
        never = run.until("paused")
    for use in (run.state, never.wait):
        with pytest.raises(ds.InvalidState, match="closed"):
            use()


def test_the_memory_store_keeps_an_old_run_for_as_long_as_its_handle():
    job = in_a_row()
    with ds.Runtime() as runtime:
        kept = runtime.start(job)
        for _ in range(1_100):
            runtime.start(job).result().wait()
        assert kept.result().wait().output == []
        assert len(runtime.runs(limit=5_000).wait()) < 1_050


def test_ctrl_c_in_execute_pauses_the_run_and_names_it(tmp_path):
    @ds.step(idempotent=True)
    async def work():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await Gate()

    with pytest.raises(KeyboardInterrupt) as interrupt:
        in_a_row(work).execute(store=tmp_path / "runs.db", id="j")
    assert "Run j is paused" in interrupt.value.__notes__[0]
    with ds.Runtime(tmp_path / "runs.db") as runtime:
        assert runtime.get("j").state().wait().status == "paused"


@pytest.mark.parametrize("how", ["cancel the task", "close the stream"])
async def test_leaving_an_async_execution_pauses_the_run(store, how):
    gate = Gate()
    agent = ds.Agent("a", model=ScriptedModel([["Hel", gate, "lo"]]))
    if how == "cancel the task":
        task = asyncio.create_task(agent.execute_async("Hi.", store=store, id="j"))
        await gate.reached
        task.cancel()
        await asyncio.wait([task])
    else:
        async with aclosing(agent.stream_async("Hi.", store=store, id="j")) as events:
            async for event in events:
                if event.type == "text":
                    break
    async with ds.Runtime(store) as runtime:
        state = await runtime.get("j").state()
    assert (state.status, statuses(state), state.steps[0].partial) == ("paused", {"model": "interrupted"}, "Hel")


@pytest.mark.parametrize(
    ("options", "error", "fix"),
    [
        ({"listeners": [ds.ConsoleListener]}, TypeError, "ConsoleListener()"),
        ({"model": "local"}, TypeError, "models="),
        ({"store": Path("postgresql://app:hunter2@127.0.0.1/runs")}, ValueError, "postgresql://user@host"),
        ({"store": "host=127.0.0.1 password=hunter2"}, ValueError, "postgresql://user@host"),
    ],
)
def test_a_likely_slip_in_the_options_is_refused_with_its_fix(options, error, fix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error) as refusal:
        in_a_row().execute(**options)
    assert fix in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
