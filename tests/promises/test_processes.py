import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import dalsegno as ds
from dalsegno.testing import ScriptedModel
from tests.promises.rig import kills
from tests.promises.rig.apart import ROOT, apart, command


def _kill_some():
    print(json.dumps(kills.campaign(36)))


def test_dozens_of_kills_lose_nothing_and_repeat_nothing():
    tally = json.loads(apart(_kill_some))
    assert tally["SIGKILL"] == 36 and tally["runs"] >= kills.RUNS


@ds.step
def hold(fork):
    """Until standard input is closed, in a forked child too."""
    if fork and os.fork() == 0:
        os.read(0, 1)
        os._exit(0)
    print("holding", flush=True)
    os.read(0, 1)


@ds.step
def last():
    return os.getpid()


@ds.flow
async def holding(fork):
    await hold(fork)
    return await last()


def _own(path, fork):
    holding.execute(fork == "True", id="r", store=path)


@contextmanager
def owner(path, *, fork=False):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.stderr}
    with subprocess.Popen(command(_own, path, fork), cwd=ROOT, **pipes) as process:
        try:
            assert process.stdout.readline() == b"holding\n"
            yield process
        finally:
            process.kill()


async def test_a_death_is_noticed_at_once_though_a_tools_forked_child_lives_on(tmp_path):
    with owner(tmp_path / "runs.db", fork=True) as process:
        async with ds.Runtime(tmp_path / "runs.db", programs=[holding]) as runtime:
            run = runtime.get("r")
            assert (await run.state()).status == "running"
            process.kill()
            process.wait()
            assert (await run.state()).status == "orphaned"
            await run.resume()
            await run.result()
            await run.answer({"result": None})
            assert (await run.result()).output == os.getpid()


async def test_a_stopped_process_keeps_its_run_and_obeys_once_it_continues(tmp_path):
    with owner(tmp_path / "runs.db") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        async with ds.Runtime(tmp_path / "runs.db", programs=[holding], worker=True) as runtime:
            run = runtime.start(holding, False, id="r")
            assert (await run.state()).status == "running"
            resuming = asyncio.ensure_future(run.resume())
            process.send_signal(signal.SIGCONT)
            await resuming
            process.stdin.close()
            assert (await run.result()).output == process.pid


def _report(name):
    os.write(1, f"{name}\n".encode())


@ds.step
def act(name):
    """After a pause, it waits until the pipe in `deps` is closed."""
    _report(name)
    if name == "a":
        ds.context().run.pause()
    else:
        os.read(ds.context().deps, 1)


@ds.flow
async def errand():
    for name in "abcd":
        await act(name)


def _resume_at_once(store):
    assert errand.execute(store=store, id="r").status == "paused"
    (told, tell), (start, starter), (finish, finisher), children = os.pipe(), os.pipe(), os.pipe(), []
    for _ in range(8):
        if (pid := os.fork()) == 0:
            signal.alarm(100)
            os.close(starter)
            os.close(finisher)
            with ds.Runtime(store, programs=[errand], deps=finish) as runtime:
                os.write(tell, b".")
                os.read(start, 1)
                runtime.get("r").resume().wait()
                os.write(tell, b".")
                status = runtime.get("r").result().wait().status
            os._exit(status != "finished")
        children.append(pid)
    os.close(tell)
    for barrier in (starter, finisher):  # all are ready, and then all have resumed
        assert all(os.read(told, 1) for _ in children)
        os.close(barrier)
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * 8


@pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
def test_eight_processes_that_resume_at_once_run_each_remaining_step_once(store):
    assert apart(_resume_at_once, store).split() == list("abcd")


@ds.tool(approval=True)
async def pay(input: str):
    _report("pay")


def _agent(name, tool):
    def reply(request):
        _report(name)
        return "Done." if len(request.messages) > 1 else ScriptedModel.call(tool.name, input="Go.")

    return ds.Agent(name, model=ScriptedModel(reply), tools=[tool])


@ds.step
async def reserve():
    _report("reserve")


@ds.flow
async def order():
    await reserve()
    await ds.ask("Ship?", bool)
    await _agent("top", _agent("middle", _agent("bottom", pay)))("Go.")


def _go_on(path):
    with ds.Runtime(path) as runtime:
        known = runtime.runs().wait()
        run = runtime.start(order, id="r")
        if known:
            run.answer(True)
        _report(run.result().wait().status)


def test_an_answer_and_an_approval_three_agents_deep_each_come_from_a_new_process(tmp_path):
    assert [apart(_go_on, tmp_path / "runs.db").split() for _ in range(3)] == [
        ["reserve", "waiting"],
        ["top", "middle", "bottom", "waiting"],
        ["pay", "bottom", "middle", "top", "finished"],
    ]
