"""dalsegno beside DBOS and LangGraph on one PostgreSQL that flushes every commit.

    uv run --with-requirements benchmarks/peers/requirements.txt python -m benchmarks.postgres

Each measurement has a process and a database of its own. Step bodies do nothing, and every result is checked.
LangGraph's functional API is included, although it can lose a finished result when its process is killed.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from typing import TypedDict

import psycopg

import dalsegno as ds
from benchmarks.trial import WARM_UP, Stopwatch, check

RUNS, STEPS, ANSWERS = 200, 20, 200
PEER_CONNECTIONS = 20  # DBOS's default


@ds.step
async def increment(number: int) -> int:
    return number + 1


@ds.flow
async def count(steps: int) -> int:
    number = 0
    while number < steps:
        number = await increment(number)
    return number


@ds.step
async def clock() -> float:
    return time.time()


@ds.flow
async def question() -> float:
    await ds.ask("Go on?", bool)
    return await clock()


async def ours(url, runs=RUNS, steps=STEPS):
    async with ds.Runtime(url) as runtime:
        await runtime.start(count, WARM_UP).result()
        with Stopwatch() as watch:
            states = await asyncio.gather(*[runtime.start(count, steps).result() for _ in range(runs)])
        return _rate(watch, [state.output for state in states], runs, steps)


async def langgraph(url, api):
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.func import entrypoint, task
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command

    class Counter(TypedDict):
        number: int

    async def step(state):
        number = state["number"] + 1
        return Command(update={"number": number}, goto="step" if number < STEPS else END)

    @task
    async def plus_one(number):
        return number + 1

    async def loop(state):
        number = state["number"]
        while number < STEPS:
            number = await plus_one(number)
        return {"number": number}

    def compiled(saver):
        if api == "functional":
            return entrypoint(checkpointer=saver)(loop)
        return StateGraph(Counter).add_node(step).add_edge(START, "step").compile(saver)

    async def run(graph, name):
        config = {"configurable": {"thread_id": name}, "recursion_limit": 1_000}
        return (await graph.ainvoke({"number": 0}, config, durability="sync"))["number"]

    async with AsyncExitStack() as stack:  # a saver takes one call at a time even with a pool, so it gets several
        savers = [
            await stack.enter_async_context(AsyncPostgresSaver.from_conn_string(url)) for _ in range(PEER_CONNECTIONS)
        ]
        await savers[0].setup()
        graphs = list(map(compiled, savers))
        await asyncio.gather(*(run(graph, f"warm {n}") for n, graph in enumerate(graphs)))
        with Stopwatch() as watch:
            outputs = await asyncio.gather(*(run(graphs[n % len(graphs)], str(n)) for n in range(RUNS)))
    return _rate(watch, outputs)


@contextmanager
def _launched(url):
    from dbos import DBOS

    config = {"name": "bench", "system_database_url": url, "application_version": "1", "log_level": "ERROR"}
    DBOS(config=config | {"enable_otlp": False, "db_engine_kwargs": {"pool_pre_ping": False}})  # spares a round trip
    DBOS.launch()
    yield
    DBOS.destroy()


async def dbos_threads(url):
    from dbos import DBOS

    @DBOS.step()
    def step(number):
        return number + 1

    @DBOS.workflow()
    def chain(steps):
        number = 0
        while number < steps:
            number = step(number)
        return number

    def measure():
        with _launched(url), ThreadPoolExecutor(RUNS) as threads:
            list(threads.map(chain, [WARM_UP] * PEER_CONNECTIONS))
            with Stopwatch() as watch:
                outputs = list(threads.map(chain, [STEPS] * RUNS))
        return _rate(watch, outputs)

    return await asyncio.to_thread(measure)


async def dbos_async(url):
    from dbos import DBOS

    @DBOS.step()
    async def step(number):
        return number + 1

    @DBOS.workflow()
    async def chain(steps):
        number = 0
        while number < steps:
            number = await step(number)
        return number

    with _launched(url):
        await asyncio.gather(*(chain(WARM_UP) for _ in range(PEER_CONNECTIONS)))
        with Stopwatch() as watch:
            outputs = await asyncio.gather(*(chain(STEPS) for _ in range(RUNS)))
    return _rate(watch, outputs)


def _rate(watch, outputs, runs=RUNS, steps=STEPS):
    check(list(outputs), [steps] * runs, "the runs' outputs")
    return {"steps/s": runs * steps / watch.seconds, "process CPU µs/step": watch.cpu / (runs * steps) * 1e6}


async def cost(url, runs):
    """What 10,000 steps cost the server: its time in statements, waits for the disk included, and bytes."""

    async def totals():
        await asyncio.sleep(0.5)  # a closed connection reports its statistics as its process ends
        tables = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        log = "pg_current_wal_lsn() - '0/0'"
        mine = "pg_stat_database WHERE datname = current_database()"
        return _sql(url, f"SELECT active_time * 1000, {log}, ({tables}) FROM {mine}")[0]

    await ours(url, 1, 1)
    before = await totals()
    figures = await ours(url, runs, 10_000 // runs)
    spent = [float(late - early) / 10_000 for early, late in zip(before, await totals(), strict=True)]
    return figures | dict(zip(("server µs/step", "WAL bytes/step", "stored bytes/step"), spent, strict=True))


async def latency(url, waiting):
    """From calling answer() in a process without the program to the next step's body in a worker's."""
    async with ds.Runtime(url) as starter:
        parked = await asyncio.gather(*[starter.start(question).result() for _ in range(ANSWERS * 6)])
    _multiply(url, parked[0].id, waiting)
    worker = subprocess.Popen([sys.executable, "-m", "benchmarks.postgres", "--one", "work", url, "[]"])
    try:
        async with ds.Runtime(url) as client:
            runs, delays = [client.get(state.id) for state in parked], []
            for run in runs[: ANSWERS + 10]:
                asked = time.time()
                await run.answer(True)
                delays.append(((await run.until("finished")).output - asked) * 1e3)
            with Stopwatch() as watch:
                await asyncio.gather(*[run.answer(True) for run in runs[ANSWERS + 10 :]])
                while await client.runs(status=["queued", "running"], limit=1):
                    await asyncio.sleep(0.05)
            check(len(await client.runs(status="finished", limit=10**6)), len(runs), "the number finished")
    finally:
        worker.kill()
        worker.wait()
    cuts, burst = statistics.quantiles(delays[10:], n=100), len(runs) - len(delays)
    return {"median ms": cuts[49], "p99 ms": cuts[98], "wakes/s in a burst": burst / watch.seconds}


async def work(url):
    async with ds.Runtime(url, programs=[question], worker=True):
        await asyncio.Event().wait()


def _multiply(url, run_id, copies):
    """Copies of a waiting run with its journal, made in SQL. Every other one is listed with a timer a month away."""
    same = "program, priority, metadata, created, updated, seq, status, waits_for"
    added = f"""
        INSERT INTO dalsegno.runs (id, wake_at, {same})
        SELECT 'copy-' || n, CASE WHEN mod(n, 2) = 0 THEN created + 30 * 86400 + n END, {same}
        FROM dalsegno.runs, generate_series(1, %(copies)s) n WHERE id = %(id)s RETURNING number
    """
    journal = "SELECT seq, body FROM dalsegno.pages WHERE run = (SELECT number FROM dalsegno.runs WHERE id = %(id)s)"
    pages = f"WITH added AS ({added}) INSERT INTO dalsegno.pages SELECT * FROM added, ({journal}) journal"
    _sql(url, pages, {"copies": copies, "id": run_id})
    _sql(url, "VACUUM ANALYZE")
    _sql(url, "CHECKPOINT")


def _sql(url, statement, values=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


def _row(server, title, workload, *args, repeats=1):
    trials = []
    for _ in range(repeats):
        with server.database() as url:
            command = [sys.executable, "-m", "benchmarks.postgres", "--one", workload.__name__, url, json.dumps(args)]
            environment = os.environ | {"LANGSMITH_TRACING": "false"}
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
        trials.append(json.loads(printed.splitlines()[-1]))
    figures = {name: statistics.median(trial[name] for trial in trials) for name in trials[0]}
    cells = []
    for name, middle in figures.items():
        each = sorted(trial[name] for trial in trials)
        cells.append(f"{middle:,.0f} {name}" + (f" ({each[0]:,.0f}–{each[-1]:,.0f})" if each[1:] else ""))
    print(f"| {title} | {', '.join(cells)} |", flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="of which the median and range are shown")
    parser.add_argument("--waiting", type=int, default=1_000_000, help="runs beside which an answer is timed again")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--one", nargs=3, metavar=("WORKLOAD", "URL", "ARGUMENTS"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        name, url, args = options.one
        return print(json.dumps(asyncio.run(globals()[name](url, *json.loads(args)))))

    from tests.support.postgres import Postgres

    peers = {"DBOS, threads": [dbos_threads], "DBOS, async": [dbos_async]}
    peers |= {f"LangGraph {api}, durability=sync": [langgraph, api] for api in ("graph", "functional")}
    with Postgres(durable=True) as server:
        print("| Measurement | Figures |\n|---|---|")
        rates = [
            _row(server, f"{title}: {RUNS} runs of {STEPS} steps", *workload, repeats=options.repeats)["steps/s"]
            for title, workload in ({"dalsegno": [ours]} | ({} if options.no_peers else peers)).items()
        ]
        if rates[1:]:
            print(f"| dalsegno over the best peer | {rates[0] / max(rates[1:]):.1f}× |")
        for runs in (RUNS, 1):
            _row(server, f"Cost of a step, {runs} at once", cost, runs, repeats=options.repeats)
        for waiting in (0, options.waiting):
            _row(server, f"Answer to next step, beside {waiting:,} more waiting runs", latency, waiting)
        print(f"\n{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
