"""A limit on how many branches of a program work at once. A branch that only waits for a person does not count."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dalsegno.kernel.call import Call
    from dalsegno.kernel.execution import Execution


class Workers:
    def __init__(self, count: int) -> None:
        self.free = count
        self._queue: deque[Callable[[], None]] = deque()

    def when_free(self, claim: Callable[[], None], first: bool = False) -> None:
        """Call `claim` in its turn, once a worker is free. It may take the worker or leave it."""
        (self._queue.appendleft if first else self._queue.append)(claim)
        self._serve()

    def give_back(self) -> None:
        self.free += 1
        self._serve()

    def _serve(self) -> None:
        while self.free and self._queue:
            self._queue.popleft()()


class Seat:
    """One branch's hold on a worker, inside those of the branches around it. No body starts without all of them.

    Who gets a worker when is not journaled, so a branch that a replay must reach goes ahead without `turn()`.
    """

    _held = _queued = _left = False
    _turn: asyncio.Future[None] | None = None

    def __init__(self, execution: "Execution", workers: Workers, outer: "Seat | None") -> None:
        self._execution, self._workers, self._outer = execution, workers, outer
        self._working: set[Call] = set()  # calls with a body to run, or running
        self._asking: set[Call] = set()  # calls that wait for an answer or a message
        self._stalled: list[Call] = []  # working, but for the lack of this worker

    # For the branch

    def claim(self, first: bool = False) -> bool:
        """Join the queue if need be, and say whether it has its worker."""
        if not (self._held or self._queued):
            self._queued = True
            self._workers.when_free(self.take, first)
        return self._held

    def turn(self) -> asyncio.Future[None]:
        """Resolves when a claim that had to queue is met."""
        self._turn = self._execution.loop.create_future()
        return self._turn

    def take(self) -> None:
        """Take a worker that is free."""
        self._queued = False
        if self._left:
            return
        self._held = True
        self._workers.free -= 1
        if self._turn and not self._turn.done():
            self._turn.set_result(None)
        if self._is_idle:
            self._execution.idle.append(self)
        self._retry_stalled()

    def leave(self) -> None:
        self._left = True
        self._give_back()
        self._retry_stalled()

    # For the execution

    def admit(self, call: "Call") -> bool:
        """Whether the call's body may start. If not, it is offered to the execution again when that may change."""
        self._working.add(call)
        if self._outer and not self._outer.admit(call):
            return False
        if self._left or self.claim(first=True):
            return True
        self._stalled.append(call)
        return False

    def note(self, call: "Call", asking: bool = False) -> None:
        """The call has no body to run now."""
        self._working.discard(call)
        (self._asking.add if asking else self._asking.discard)(call)
        if self._is_idle:
            self._execution.idle.append(self)
        if self._outer:
            self._outer.note(call, asking)

    def stand_aside(self) -> None:
        """Once the flow has nothing more to do, so that a branch keeps its worker from one step to the next."""
        if self._is_idle:
            self._give_back()

    # Inside

    @property
    def _is_idle(self) -> bool:
        return self._held and bool(self._asking) and not self._working

    def _retry_stalled(self) -> None:
        while self._stalled:
            if not (call := self._stalled.pop(0)).dropped:
                self._execution.admit(call)

    def _give_back(self) -> None:
        if self._held:
            self._held = False
            self._workers.give_back()
