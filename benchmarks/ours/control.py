"""How soon a stop or a resume takes effect, and what waiting for one costs."""

import asyncio
import math
import multiprocessing
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import dalsegno as ds
from benchmarks.trial import Figures, Stopwatch, check

PATIENCE = 30


@ds.step(idempotent=True)
async def endless() -> None:
    """Reports what happens to it, and when, by a clock that all processes share."""
    report = ds.context().deps.send
    report(("began", time.monotonic()))
    try:
        while True:
            if await ds.safe_point():
                report(("thawed", time.monotonic()))
            await asyncio.sleep(0.001)
    except asyncio.CancelledError:
        report(("interrupted", time.monotonic()))
        raise


@ds.flow
async def forever() -> None:
    await endless()


def from_a_thread(path: Path, cycles: int) -> Figures:
    effects, reports = multiprocessing.Pipe()
    with ds.Runtime(path, deps=reports, close_timeout=0) as runtime:
        delays = _operate(runtime.start(forever), effects, cycles)
    return {name: statistics.median(each) for name, each in delays.items()}


def from_a_process(path: Path, cycles: int) -> Figures:
    effects, reports = multiprocessing.Pipe()
    owner = multiprocessing.get_context("spawn").Process(target=_own, args=(path, reports), daemon=True)
    owner.start()
    with ds.Runtime(path) as runtime:
        delays = _operate(runtime.get("endless"), effects, cycles)
    effects.send("leave")
    owner.join()
    return {name: sorted(each)[math.ceil(0.95 * len(each)) - 1] for name, each in delays.items()}


def idle(path: Path, seconds: float) -> Figures:
    effects, reports = multiprocessing.Pipe()
    with ds.Runtime(path, deps=reports, programs=[forever], worker=True, close_timeout=0) as runtime:
        run = runtime.start(forever)
        _time_of("began", effects)
        check(run.suspend().wait(PATIENCE).status, "suspended", "the status")
        with Stopwatch() as watch:
            time.sleep(seconds)
        run.cancel().wait(PATIENCE)
    return {"share": watch.cpu / watch.seconds}


def _own(path: Path, reports: Connection) -> None:
    with ds.Runtime(path, deps=reports, programs=[forever], worker=True, close_timeout=0) as runtime:
        runtime.start(forever, id="endless")
        reports.recv()


def _time_of(effect: str, effects: Connection) -> float:
    seen, moment = effects.recv() if effects.poll(PATIENCE) else (None, 0)
    check(seen, effect, "what happened to the step")
    return moment


def _operate(run: ds.Run[None], effects: Connection, cycles: int) -> dict[str, list[float]]:
    delays: dict[str, list[float]] = defaultdict(list)
    jitter = random.Random(0)

    def measure(name: str, call: Callable[[], ds.Pending[Any]], effect: str | None = None) -> Any:
        time.sleep(jitter.uniform(0.002, 0.02))  # or the calls would fall into step with any polling
        called = time.monotonic()
        result = call().wait(PATIENCE)
        delays[name].append((_time_of(effect, effects) if effect else time.monotonic()) - called)
        return result

    _time_of("began", effects)
    for _ in range(cycles):
        check(measure("suspend", run.suspend).status, "suspended", "the status")
        measure("thaw", run.resume, "thawed")
        check(measure("interrupt", lambda: run.pause(interrupt=True), "interrupted").status, "paused", "the status")
        measure("restart", run.resume, "began")
    run.cancel().wait(PATIENCE)
    return delays
