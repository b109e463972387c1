"""What the machine costs with no runtime at all."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.trial import Figures, Stopwatch, check, check_settings


def commits(path: Path, steps: int) -> Figures:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("CREATE TABLE results (step INTEGER PRIMARY KEY, output TEXT)")
        for first, count in (0, 3 * steps), (3 * steps, steps):  # a commit is cheaper once the log has ceased to grow
            with Stopwatch() as watch:
                for step in range(first, first + count):
                    database.execute("INSERT INTO results VALUES (?, ?)", (step, str(step)))
        check(database.execute("SELECT count(*) FROM results").fetchone()[0], 4 * steps, "the number of rows")
        check_settings(database)
    return {"each": watch.seconds / steps}


def imports(path: Path, statement: str) -> Figures:
    """In an interpreter of its own, since this one has already loaded asyncio and more."""
    script = f"from time import perf_counter as now; began = now(); {statement}; print(now() - began)"
    subprocess.run([sys.executable, "-c", statement], check=True)  # compiles its bytecode
    return {"seconds": float(subprocess.check_output([sys.executable, "-c", script]))}
