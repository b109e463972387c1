"""A Chat Completions server that costs next to nothing. It prints its port, and serves until its input closes.

The prompt is "STREAMS CHUNKS GAP": once that many requests are open, each gets that many chunks, GAP seconds apart.
"""

import asyncio
import json
import re
import sys
from functools import cache

WORD = "word "
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"


def event(delta: dict[str, str], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "reply", "object": "chat.completion.chunk", "created": 0, "model": "loopback", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


@cache
def barrier(streams: int) -> asyncio.Barrier:
    return asyncio.Barrier(streams)


async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.IGNORECASE)
    request = json.loads(await reader.readexactly(int(length[1])))
    streams, chunks, gap = map(json.loads, request["messages"][-1]["content"].split())
    writer.write(HEAD)
    place = await barrier(streams).wait()
    await asyncio.sleep(gap * place / streams)  # real streams don't speak in unison
    chunk = event({"content": WORD})
    for _ in range(chunks):
        writer.write(chunk)
        await asyncio.sleep(gap)
    writer.write(event({}, "stop") + b"data: [DONE]\n\n")
    writer.close()


async def serve() -> None:
    server = await asyncio.start_server(respond, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())
