"""SDK clients, kept for each event loop because their connections belong to it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

# A client scans all its connections whenever a request starts or ends, so one client for every stream is quadratic.
STREAMS_PER_CLIENT = 50


@dataclass(slots=True)
class _Shared:
    client: Any = None
    connecting: asyncio.Lock = field(default_factory=asyncio.Lock)
    streams: int = 0
    retired: bool = False

    async def close_if_done(self) -> None:
        if self.retired and not self.streams and self.client is not None:
            client, self.client = self.client, None
            await client.close()


class Clients:
    def __init__(self, connect: Callable[[], Any]) -> None:
        self._connect = connect
        self._by_loop: dict[asyncio.AbstractEventLoop, list[_Shared]] = {}

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Any]:
        """A client of the running loop, for one stream."""
        shared = self._with_room()
        shared.streams += 1
        try:
            async with shared.connecting:
                if shared.client is None:
                    shared.client = await asyncio.to_thread(self._connect)
            yield shared.client
        finally:
            shared.streams -= 1
            await shared.close_if_done()

    async def aclose(self) -> None:
        """Close the running loop's clients. One that another runtime is streaming from closes after that."""
        for shared in self._by_loop.pop(asyncio.get_running_loop(), ()):
            shared.retired = True
            await shared.close_if_done()

    def _with_room(self) -> _Shared:
        clients = self._by_loop.setdefault(asyncio.get_running_loop(), [])
        for shared in clients:
            if shared.streams < STREAMS_PER_CLIENT:
                return shared
        for loop in self._by_loop.copy():
            if loop.is_closed():
                self._by_loop.pop(loop, None)
        clients.append(_Shared())
        return clients[-1]
