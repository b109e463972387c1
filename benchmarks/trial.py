"""One workload, once, in this process: `python -m benchmarks.trial ours.flows:in_a_row '{"steps": 500}' [FOLDER]`.

A workload is a function, sync or async, of a database's path and its options. It checks that the work was done, and
returns its figures by name.
"""

import asyncio
import base64
import gc
import inspect
import json
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Self

Figures = dict[str, float]

WARM_UP = 5  # the size of the untimed run that pays for lazy imports and empty caches
SKEW = 4  # a skewed graph is one long step beside this many short ones in a row, which take as long together

_random = random.Random(0)


class Stopwatch:
    """Wall time in `seconds`, and the processor time of all threads in `cpu`."""

    def __enter__(self) -> Self:
        gc.collect()  # so that nobody pays for the garbage of their imports
        self._began = time.perf_counter(), time.process_time()
        return self

    def __exit__(self, *exception: object) -> None:
        self.seconds = time.perf_counter() - self._began[0]
        self.cpu = time.process_time() - self._began[1]


class Tally:
    """Counts the step bodies that really ran, in any thread."""

    def __init__(self) -> None:
        self._marks: list[None] = []

    def add(self) -> None:
        self._marks.append(None)

    def expect(self, count: int) -> None:
        """Check the count since the last check."""
        check(len(self._marks), count, "the number of bodies that ran")
        self._marks.clear()


def check(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise AssertionError(f"The work was not done: {what} is {actual!r:.200}, not {expected!r:.200}.")


def check_settings(database: sqlite3.Connection) -> None:
    settings = database.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous").fetchone()
    check(tuple(settings), ("wal", 2), "(journal_mode, synchronous)")


def text(size: int) -> str:
    """Random characters, so that neither compression nor deduplication hides the cost of storing them."""
    return base64.b64encode(_random.randbytes(size))[:size].decode()


def stored_bytes(path: Path) -> int:
    """The size of a closed database with its log folded in. Free pages count: nothing is vacuumed."""
    with closing(sqlite3.connect(path)) as database:
        busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    check(busy, 0, "the checkpoint's busy flag")
    return path.stat().st_size


def run(workload: str, options: str = "{}", folder: str | None = None) -> Figures:
    module, _, name = workload.partition(":")
    function = getattr(import_module(f"benchmarks.{module}"), name)
    with tempfile.TemporaryDirectory() as temporary:
        figures = function(Path(folder or temporary) / "runs.db", **json.loads(options))
        return asyncio.run(figures) if inspect.iscoroutine(figures) else figures


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:])))
