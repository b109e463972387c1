"""Running sync code off the loop, in a thread for each call, so that no call queues behind another."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NoReturn, TypeVar

T = TypeVar("T")

# A thread can't be stopped, so one may outlive its attempt, its run's owner and even its runtime.
_running: dict[str, Future[None]] = {}


async def in_thread(function: Callable[[], T], turn: str | None = None) -> T:
    """Call `function` in a new thread, once any earlier one with the same `turn` has ended."""
    loop = asyncio.get_running_loop()
    ended: Future[None] | None = None
    if turn is not None:
        ended = Future()
        ended.set_running_or_notify_cancel()  # so that a waiter who gives up can't cancel it
        while (earlier := _running.setdefault(turn, ended)) is not ended:
            await asyncio.wrap_future(earlier)
    outcome: asyncio.Future[Callable[[], T]] = loop.create_future()

    def work() -> None:
        try:
            result = _returning(function())
        except BaseException as error:
            result = _raising(error)
        if ended and turn is not None:
            del _running[turn]
            ended.set_result(None)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: None if outcome.cancelled() else outcome.set_result(result))

    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), name="dalsegno-step", daemon=True)
    thread.start()
    result = await outcome
    thread.join()
    return result()


def _returning(value: T) -> Callable[[], T]:
    return lambda: value


def _raising(error: BaseException) -> Callable[[], NoReturn]:
    def result() -> NoReturn:
        raise error

    return result
