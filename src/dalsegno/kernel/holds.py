"""Suspension: deciding at each safe point whether the run freezes there, and thawing it."""

import asyncio
from collections.abc import Sequence

from dalsegno.journal.ledger import Ledger
from dalsegno.journal.records import Data
from dalsegno.kernel.call import Call


class Holds:
    """The first safe point that matches freezes the run. Every other branch then holds at its next one."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.frozen: Data | None = None  # the tag that it froze `at`, and the `step` and its `input`
        self.off = False  # a pause or a cancel overrides suspension
        self._waiting: list[asyncio.Future[None]] = []

    @property
    def armed(self) -> bool:
        ledger = self._ledger
        return bool(self.frozen or ledger.breakpoints or ledger.stopping == "suspend") and not self.off

    @property
    def anywhere(self) -> bool:
        """Whether a suspend() asks for the next safe point, whatever its tag."""
        return self._ledger.stopping == "suspend" and None in self._ledger.suspend_at

    def around(self, call: Call, side: str) -> bool:
        """Whether to hold "before" or "after" a step."""
        kind = call.kind if call.kind in ("model", "tool") else "step"
        if call.passed == side and not self.frozen and not self.anywhere:
            return False
        was_frozen = self.frozen
        if self.reach([f"{side}_{kind}", f"{side}_step"], call) and not was_frozen:
            call.passed = side
        return bool(self.frozen)

    def reach(self, tags: Sequence[str], call: Call | None) -> bool:
        """Whether to hold at a safe point with these tags, each of which also counts with the step's name."""
        if self.frozen or not self.armed:
            return bool(self.frozen)
        ledger = self._ledger
        wanted = ledger.breakpoints.union(ledger.suspend_at) if ledger.stopping == "suspend" else ledger.breakpoints
        named = [f"{tag}:{call.identity['name']}" for tag in tags] if call else []
        if tag := next((tag for tag in (*named, *tags) if tag in wanted), tags[0] if self.anywhere else None):
            self.frozen = {"at": tag} | ({"step": call.entry.path, "input": call.identity.get("input")} if call else {})
        return bool(self.frozen)

    def thawed(self) -> asyncio.Future[None]:
        """A future on the calling loop, the flow's or the real one, for the next thaw."""
        self._waiting.append(future := asyncio.get_running_loop().create_future())
        return future

    def thaw(self) -> None:
        self.frozen, waiting, self._waiting = None, self._waiting, []
        for future in waiting:
            if not future.done():
                future.set_result(None)
