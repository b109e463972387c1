"""How much open event streams slow a run: `python benchmarks/streams.py [STREAMS]`.

`dalsegno serve` runs this file's programs on SQLite, and this process reads every stream to its end. A run is held at
a breakpoint until the streams are open, and is timed from its resume to its last record.
"""

import asyncio
import os
import resource
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime

import httpx

import dalsegno as ds

ROUNDS = 5


class PacedModel:
    """Streams 2,000 chunks about a millisecond apart. It does no inference."""

    name = "paced"

    async def stream(self, request):
        for _ in range(2000):
            await asyncio.sleep(0.001)
            yield "word "
        yield ds.Reply(ds.Message("assistant", (ds.Text("word " * 2000),)))


talker = ds.Agent("talker", model=PacedModel())


@ds.step
async def work(seconds: float) -> None:
    if seconds:
        await asyncio.sleep(seconds)


@ds.flow
async def load(shape: str) -> None:
    if shape == "chunks":
        await talker("Talk.")
    for _ in range({"paced": 200, "empty": 2000}.get(shape, 0)):
        await work(0.01 if shape == "paced" else 0)


CASES = [
    ("A model streaming 2,000 chunks", "chunks", True),
    ("200 steps of 10 ms", "paced", True),
    ("2,000 empty steps", "empty", True),
    ("2,000 empty steps, with the streams on other runs", "empty", False),
]


class Reader(asyncio.BufferedProtocol):
    """Reads a stream and keeps only its end, so that the readers take little from a machine with few cores."""

    buffer = bytearray(2**20)

    def __init__(self):
        self.opened, self.closed, self.tail = asyncio.Event(), asyncio.Event(), b""

    def get_buffer(self, hint):
        return self.buffer

    def buffer_updated(self, size):
        self.tail = (self.tail + self.buffer[max(size - 500, 0) : size])[-500:]
        self.opened.set()

    def connection_lost(self, error):
        self.closed.set()


async def held(api, shape):
    """The id of a run that is suspended in front of its first step."""
    start = {"program": "load", "input": shape, "breakpoints": ["before_step", "before_model"]}
    run = (await api.post("runs", json=start)).raise_for_status().json()["id"]
    (await api.post(f"runs/{run}/suspend")).raise_for_status()
    (await api.post(f"runs/{run}/edit", json={"breakpoints": []})).raise_for_status()
    return run


async def watch(api, run):
    transport, reader = await asyncio.get_running_loop().create_connection(Reader, "127.0.0.1", api.base_url.port)
    headers = f"Host: bench\r\nAuthorization: {api.headers['authorization']}\r\nConnection: close"
    transport.write(f"GET /api/v1/runs/{run}/events HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    await reader.opened.wait()
    return transport, reader


async def trial(api, shape, streams, others):
    """Seconds that the run took, and seconds after its end until the last of its readers had it all."""
    run = await held(api, shape)
    watching = [await watch(api, each) for each in (others[:streams] if others else [run] * streams)]
    began = time.time()
    (await api.post(f"runs/{run}/resume")).raise_for_status()
    while (line := (await api.get("runs", params={"limit": 1})).json()[0])["status"] != "finished":
        await asyncio.sleep(0.1)
    ended = datetime.fromisoformat(line["updated"]).timestamp()
    for transport, reader in watching:
        if others:
            transport.close()
        await reader.closed.wait()
        assert others or b'"status":"finished"' in reader.tail, reader.tail
    return ended - began, time.time() - ended


async def measure(url, token, streams):
    print(f"| Run | Alone | With {streams} streams | Slower by | Last reader done after |\n|---|---|---|---|---|")
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(base_url=f"{url}api/v1/", headers=headers, timeout=120, trust_env=False) as api:
        for title, shape, same_run in CASES:
            others = [] if same_run else [await held(api, "empty") for _ in range(streams)]
            pairs = [[await trial(api, shape, count, others) for count in (0, streams)] for _ in range(ROUNDS)]
            alone, watched = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
            lag = f"{statistics.median(pair[1][1] for pair in pairs):.1f} s" if same_run else ""
            print(f"| {title} | {alone:.2f} s | {watched:.2f} s | {watched / alone - 1:.0%} | {lag} |", flush=True)


def main(streams):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, streams + 256), hard))
    token = secrets.token_hex()
    command = [sys.executable, "-m", "dalsegno", "serve", "--app", __file__, "--port", "0", "--store"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"DALSEGNO_TOKEN": token}
        with subprocess.Popen([*command, f"{folder}/runs.db"], stdout=subprocess.PIPE, env=environment) as server:
            try:
                url = next(word for word in server.stdout.readline().decode().split() if word.startswith("http"))
                asyncio.run(measure(url, token, streams))
            finally:
                server.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
