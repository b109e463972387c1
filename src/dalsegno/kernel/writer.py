"""An owner's pen: records go to the ledger at once, and to the store one commit at a time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from pydantic_core import to_json

from dalsegno.errors import StoreError
from dalsegno.journal.ledger import Ledger
from dalsegno.journal.records import Data, Record, pack, whole
from dalsegno.kernel.host import Host
from dalsegno.stores.protocol import Claim, Command, Commit, OwnershipLost, StoreBusy

log = logging.getLogger("dalsegno")

_TRIES = 5  # for a store error that doesn't say it will pass


class Writer:
    def __init__(self, host: Host, claim: Claim) -> None:
        self._host, self.epoch = host, claim.epoch
        self.ledger = Ledger(whole(claim.run.pages, claim.run.header.seq))
        self.header = claim.run.header  # as last committed
        self.lines: list[bytes] = []
        self.undraft: list[str] = []
        self.obeyed = 0
        self.sending: asyncio.Future[Sequence[Command]] | None = None
        self.eventful = False  # whether the last commit changed the status, if only there and back
        self._sent: list[bytes] = []
        self._starts: Sequence[Record] = ()
        self._details = self._sent_details = self.ledger.details

    def record(self, kind: str, step: str | None, data: Data, time: float | None = None) -> None:
        time = time or self._host.now()
        self.lines.append(to_json((kind, time, step, data)))
        self.ledger.apply(kind, time, step, data)

    def send(self, starts: Sequence[Record], drafts: Sequence[tuple[str, int, bytes]], release: bool) -> Commit:
        """Begin a commit. `starts` join the ledger only if it goes through, as a command may stand in its way."""
        self._sent, self._starts, self.lines = self.lines, starts, []
        lines = [*self._sent, *map(to_json, starts)]
        before, self._sent_details = self.header, self.ledger.details
        seq = before.seq + len(lines)
        header = self.ledger.restate(before, seq, self._host.now() if lines or drafts else before.updated)
        restated = header[8:12] != before[8:12]
        page = pack(seq, lines) if lines else None
        commit = Commit(header, self.epoch, page, self.obeyed, release, restated, drafts, self.undraft)
        self.undraft = []
        sending = self._host.store.commit(commit)
        self.sending = sending if type(sending) is asyncio.Future else asyncio.ensure_future(sending)
        return commit

    def resend(self, commit: Commit, error: BaseException) -> bool:
        """Try a failed commit again, unless that is hopeless. It may have gone through, which stores allow for."""
        if not isinstance(error, StoreError) or isinstance(error, OwnershipLost):
            return False
        self.sending = self._host.loop.create_task(persist(lambda: self._host.store.commit(commit), error))
        return True

    def went_through(self, commit: Commit) -> None:
        self.sending, self.header = None, commit.header
        self.eventful, self._details = self._sent_details is not self._details, self._sent_details
        for start in self._starts:
            self.ledger.apply(*start)

    def was_refused(self, commit: Commit) -> None:
        self.sending = None
        self.lines[:0] = self._sent
        self.undraft[:0] = commit.undraft


async def persist(commit: Callable[[], Awaitable[Sequence[Command]]], error: StoreError) -> Sequence[Command]:
    tries, delay = 1, 0.02
    while tries < _TRIES:
        log.warning("%s Trying again.", error)
        await asyncio.sleep(delay)
        try:
            return await commit()
        except OwnershipLost:
            raise
        except StoreError as again:
            error, delay = again, min(delay * 3, 2)
            tries += not isinstance(again, StoreBusy)
    raise error
