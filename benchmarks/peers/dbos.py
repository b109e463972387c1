"""DBOS on SQLite, with its file switched to WAL, which is faster than its default and equal to the others'."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dbos import DBOS, SetWorkflowID
from sqlalchemy import Engine, event

from benchmarks.trial import WARM_UP, Figures, Stopwatch, Tally, check, check_settings, stored_bytes, text

PATIENCE = 60

ran = Tally()
replays: list[float] = []
parking, replayed = threading.Event(), threading.Event()
connections: set[sqlite3.Connection] = set()  # those that DBOS has open, for checking their settings
event.listen(Engine, "connect", lambda connection, _: connections.add(connection))
event.listen(Engine, "close", lambda connection, _: connections.discard(connection))


@contextmanager
def launched(path: Path) -> Iterator[None]:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    DBOS(
        config={
            "name": "bench",
            "application_version": "1",
            "system_database_url": f"sqlite:///{path}",
            "enable_otlp": False,
            "log_level": "ERROR",
            "db_engine_kwargs": {"pool_pre_ping": False},
        }
    )
    DBOS.launch()
    try:
        yield
        check_settings(next(iter(connections)))
    finally:
        DBOS.destroy()


@DBOS.step()
def increment(number: int) -> int:
    ran.add()
    return number + 1


@DBOS.workflow()
def count(steps: int) -> int:
    number = 0
    for _ in range(steps):
        number = increment(number)
    return number


def in_a_row(path: Path, steps: int, runs: int = 1) -> Figures:
    with launched(path), ThreadPoolExecutor(runs) as pool:
        for width, length in (1, WARM_UP), (runs, steps):
            with Stopwatch() as watch:
                outputs = set(pool.map(count, [length] * width))
            ran.expect(width * length)
            check(outputs, {length}, "the output")
    return {"each": watch.seconds / (runs * steps)}


@DBOS.step()
async def leaf(number: int) -> int:
    ran.add()
    return number + 1


@DBOS.workflow()
async def count_async(steps: int) -> int:
    number = 0
    for _ in range(steps):
        number = await leaf(number)
    return number


async def in_a_row_async(path: Path, steps: int, runs: int = 1) -> Figures:
    with launched(path):
        for width, length in (1, WARM_UP), (runs, steps):
            with Stopwatch() as watch:
                outputs = set(await asyncio.gather(*map(count_async, [length] * width)))
            ran.expect(width * length)
            check(outputs, {length}, "the output")
    return {"each": watch.seconds / (runs * steps)}


@DBOS.step()
async def join(numbers: list[int]) -> int:
    ran.add()
    return sum(numbers)


@DBOS.workflow()
async def spread(steps: int) -> int:
    return await join(await asyncio.gather(*map(leaf, range(steps))))


async def in_parallel(path: Path, steps: int) -> Figures:
    with launched(path):
        for width in WARM_UP, steps:
            with Stopwatch() as watch:
                total = await spread(width)
            ran.expect(width + 1)
            check(total, sum(range(width + 1)), "the sum")
    return {"seconds": watch.seconds}


class Parked(BaseException):
    """Ends the thread as a dying process would: DBOS records only an Exception, so the workflow stays pending."""


@DBOS.workflow()
def count_and_stop(steps: int) -> int:
    began, number = time.perf_counter(), 0
    for _ in range(steps):
        number = increment(number)
    if parking.is_set():
        raise Parked
    number = increment(number)
    replays.append(time.perf_counter() - began)
    replayed.set()
    return number


def park(path: Path, steps: int) -> Figures:
    parking.set()
    with launched(path), SetWorkflowID("parked"), suppress(Parked):
        count_and_stop(steps)
    ran.expect(steps)
    return {}


def resume(path: Path, steps: int) -> Figures:
    """Only the replay counts. The launch, and the wait for a queue that is polled once a second, are left out."""
    with launched(path):
        replayed.wait(PATIENCE)
        check(DBOS.retrieve_workflow("parked").get_result(polling_interval_sec=0.01), steps + 1, "the output")
    ran.expect(1)
    return {"seconds": replays[0]}


@DBOS.step()
def think(done: int, size: int) -> dict[str, Any]:
    call = {"name": "work", "args": {"number": done}, "id": f"call_{done}_0"}
    return {"role": "assistant", "content": text(size), "tool_calls": [call]}


@DBOS.step()
def work(call: dict[str, Any], size: int) -> dict[str, Any]:
    ran.add()
    return {"role": "tool", "content": text(size), "tool_call_id": call["id"]}


@DBOS.workflow()
def agent(rounds: int, size: int) -> None:
    for done in range(rounds):
        work(think(done, size)["tool_calls"][0], size)


def transcript(path: Path, rounds: int, size: int) -> Figures:
    with launched(path):
        agent(rounds, size)
    ran.expect(rounds)
    return {"bytes": stored_bytes(path)}
