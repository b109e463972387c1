"""Ctrl-C and SIGTERM as calls on the running loop."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_signals(call: Callable[[], object]) -> Iterator[None]:
    """Uses `signal.signal`, as `asyncio.run` does, because loops on Windows take no signal handlers."""
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        for number in _SIGNALS:
            before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(call))
            stack.callback(signal.signal, number, before)
        yield


def die_at_next_signal() -> None:
    """Within `on_signals`, once an orderly stop has begun: a second signal ends the process at once."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
