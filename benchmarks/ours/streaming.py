"""Many replies streaming at once over Chat Completions, into agents and into the bare SDK."""

import asyncio
import resource
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from openai import AsyncOpenAI

import dalsegno as ds
from benchmarks.loopback import WORD
from benchmarks.trial import Figures, Stopwatch, check

ARRIVAL = 0.003  # seconds between two readers' starts
BEAT = 0.005
STREAMS_PER_CLIENT = 50  # a client scans its whole pool for each request, so one for all would flatter dalsegno

Reader = Callable[[str, int], Awaitable[str]]


async def agents(path: Path, streams: int, chunks: int, gap: float) -> Figures:
    async with _server() as url, ds.Runtime(path) as runtime:
        agent = ds.Agent("talker", model=ds.model("openai:loopback", base_url=url, api_key="unused"))

        async def read(prompt: str, index: int) -> str:
            run = runtime.start(agent, prompt)
            heard = "".join([chunk async for chunk in run.text()])
            check((await run.result()).output, heard, "the stored reply")
            return heard

        return await _measure(read, streams, chunks, gap)


async def bare_sdk(path: Path, streams: int, chunks: int, gap: float) -> Figures:
    async with _server() as url:
        clients = [
            AsyncOpenAI(base_url=url, api_key="unused", max_retries=0) for _ in range(0, streams, STREAMS_PER_CLIENT)
        ]

        async def read(prompt: str, index: int) -> str:
            completions = clients[index // STREAMS_PER_CLIENT].chat.completions
            messages = [{"role": "user", "content": prompt}]
            stream = await completions.create(model="loopback", messages=messages, stream=True)
            return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

        figures = await _measure(read, streams, chunks, gap)
        for client in clients:
            await client.close()
    return figures


async def _measure(read: Reader, streams: int, chunks: int, gap: float) -> Figures:
    stall = 0.0

    async def beat() -> None:
        nonlocal stall
        while True:
            began = time.perf_counter()
            await asyncio.sleep(BEAT)
            stall = max(stall, time.perf_counter() - began - BEAT)

    check(await read("1 3 0", 0), WORD * 3, "the reply")
    with Stopwatch() as watch:
        heart, readers = asyncio.create_task(beat()), []
        for index in range(streams):
            readers.append(asyncio.create_task(read(f"{streams} {chunks} {gap}", index)))
            await asyncio.sleep(ARRIVAL)
        replies = await asyncio.gather(*readers)
        heart.cancel()
    check(replies, [WORD * chunks] * streams, "the replies")
    return {"cpu": watch.cpu / (streams * chunks), "stall": stall}


@asynccontextmanager
async def _server() -> AsyncIterator[str]:
    """In a process of its own, so that its processor time is not counted."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(sys.executable, "-m", "benchmarks.loopback", stdin=pipe, stdout=pipe)
    try:
        yield f"http://127.0.0.1:{int(await server.stdout.readline())}/v1"
    finally:
        server.stdin.close()
        await server.wait()
