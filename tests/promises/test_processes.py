import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import dalsegno as ds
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
