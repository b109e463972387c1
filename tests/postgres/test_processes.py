"""`dalsegno worker` in a process of its own, steered from a runtime that has none of its programs."""

import asyncio
import subprocess
import sys

import pytest

import dalsegno as ds
from tests.postgres import app
from tests.postgres.waiting import eventually


@pytest.fixture
def hire(postgres_url, tmp_path):
    workers = []

    def hire():
        command = ["worker", "--app", app.__file__, "--store", postgres_url]
        workers.append(subprocess.Popen([sys.executable, "-m", "dalsegno", *command], cwd=tmp_path))
        return workers[-1]

    yield hire
    for worker in workers:
        worker.kill()
        worker.wait()


@pytest.fixture
async def begin(postgres_url):
    async with ds.Runtime(postgres_url) as client:

        async def begin(program, name, **options):
            async with ds.Runtime(postgres_url) as starter:
                await starter.start(program, id=name, **options).result()
            await (run := client.get(name)).send(name)
            return run

        yield begin


async def test_every_verb_reaches_a_run_that_lives_elsewhere(hire, begin, tmp_path):
    worker = hire()
    run = await begin(app.talk, "a")
    await eventually((tmp_path / "a-note.reached").exists)
    suspending = run.suspend("before_model")
    assert (await run.state()).stopping == "suspend"
    (tmp_path / "a-note").touch()
    assert (await suspending).status == "suspended"
    await run.edit(instructions="As edited", memory={"seen": True})
    await run.resume()
    text = aiter(run.text())
    assert await anext(text) == "As edited"  # while the call is still in flight
    pausing = run.pause()
    assert (await run.state()).stopping == "pause"
    (tmp_path / "a-speech").touch()
    assert ([chunk async for chunk in text], (await pausing).status) == (["."], "paused")
    await run.resume()
    await run.until("waiting")
    await run.answer(True)
    state = await run.until("finished")
    assert (state.output, state.memory) == ([worker.pid, "As edited.", True], {"seen": True})

    (tmp_path / "b-note").touch()
    run = await begin(app.talk, "b")
    await eventually((tmp_path / "b-speech.reached").exists)
    state = await run.cancel()
    assert (state.status, state.steps[-1].partial) == ("cancelled", "As written")


async def test_sigterm_lets_the_step_in_flight_finish_and_queues_the_run(hire, begin, tmp_path, capfd):
    worker = hire()
    run = await begin(app.talk, "a")
    await eventually((tmp_path / "a-note.reached").exists)
    worker.terminate()
    said = []
    await eventually(lambda: said.append(capfd.readouterr().err) or "Stopping" in "".join(said))
    (tmp_path / "a-note").touch()
    assert await asyncio.to_thread(worker.wait) == 0
    state = await run.state()
    assert (state.status, state.steps[0].output) == ("queued", worker.pid)
