"""Ctrl-C and SIGTERM as calls on the running loop."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_signals(call: Callable[[], object]) -> Iterator[None]:
    """Uses `signal.signal`, as `asyncio.run` does, because loops on Windows take no signal handlers."""
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        for number in SIGNALS:
            before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(call))
            stack.callback(signal.signal, number, before)
        yield
