"""Holding a tool, a step or a scripted model at a known point, so that a test needs no sleep."""

import asyncio
from collections.abc import Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any


class Signal:
    """Something that happens once. Await it, or `wait()` for it, from any thread or loop."""

    def __init__(self) -> None:
        self._future: Future[None] = Future()
        self._future.set_running_or_notify_cancel()  # so that a waiter who is cancelled can't cancel it for all

    def __bool__(self) -> bool:
        return self._future.done()

    def __await__(self) -> Generator[Any, None, None]:
        if not self:
            yield from asyncio.wrap_future(self._future).__await__()

    def wait(self, timeout: float | None = None) -> None:
        self._future.result(timeout)


class Gate:
    """Holds whoever does `await gate` or `gate.wait()` until the test calls `open()`.

    The test waits for the first of them with `await gate.reached` or `gate.reached.wait()`.
    """

    def __init__(self) -> None:
        self.reached = Signal()
        self._opened = Signal()

    def open(self) -> None:
        _fire(self._opened)

    def __await__(self) -> Generator[Any, None, None]:
        _fire(self.reached)
        return self._opened.__await__()

    def wait(self, timeout: float | None = None) -> None:
        _fire(self.reached)
        self._opened.wait(timeout)


def _fire(signal: Signal) -> None:
    with suppress(InvalidStateError):
        signal._future.set_result(None)
