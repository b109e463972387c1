"""A worker on a store full of runs that wait for an answer."""

import json
import resource
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median

import dalsegno as ds
from benchmarks.trial import Figures, Stopwatch, check

BATCH = 2000
PAGE = 50


@ds.step
async def publish() -> str:
    return "published"


@ds.flow
async def review() -> str:
    return await publish() if await ds.ask("Publish?", bool) else "dropped"


async def fill(path: Path, runs: int) -> Figures:
    """Restoring one waiting run under many ids is quicker than driving each to its question."""
    snapshot = (await review.execute_async()).snapshot()
    numbers = iter(range(runs))
    async with ds.Runtime(path) as runtime:
        while batch := [runtime.restore(snapshot, id=f"run-{number}") for number in islice(numbers, BATCH)]:
            for restored in batch:
                await restored
    return {}


async def serve(path: Path, runs: int) -> Figures:
    listing, answering = [], []
    async with ds.Runtime(path, programs=[review], worker=True) as runtime:
        for number in range(0, runs, max(runs // 20, 1)):
            began = time.perf_counter()
            listed = await runtime.runs(limit=PAGE)
            listing.append(time.perf_counter() - began)
            check(len(listed), min(runs, PAGE), "the number of runs listed")

            run = runtime.get(f"run-{number}")
            began = time.perf_counter()
            await run.answer(True)
            state = await run.result()
            answering.append(time.perf_counter() - began)
            check(state.output, "published", "the output")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"memory": peak, "list": median(listing), "answer": median(answering), "ls": ls(path)}


def ls(path: Path) -> float:
    with Stopwatch() as watch:
        printed = subprocess.check_output([sys.executable, "-m", "dalsegno", "ls", "--store", path, "--json"])
    check({run["program"] for run in json.loads(printed)}, {"review"}, "what is listed")
    return watch.seconds
