"""Moving a store's runs to another store."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from dalsegno.errors import InvalidState
from dalsegno.journal.records import Header, pack, unpack
from dalsegno.stores.protocol import Claim, Commit, Connection, Query, Store

AT_ONCE = 100


async def copy_runs(source: Store, destination: Store) -> int:
    """Copy every run, with its session, its place in the order of runs and its pending commands, and count them.

    The source keeps its runs. Those that an earlier copy brought over are left alone, so one that was cut short can be
    repeated. Raises InvalidState, with nothing copied, if a run has a live owner or its id names another run there.
    """
    async with AsyncExitStack() as stack:
        old = await source.connect(lambda: None)
        stack.push_async_callback(old.close)
        new = await destination.connect(lambda: None)
        stack.push_async_callback(new.close)
        missing = await _missing(old, new)
        copied = 0
        for start in range(0, len(missing), AT_ONCE):
            copied += await _copy(old, new, missing[start : start + AT_ONCE])
        return copied


async def _missing(old: Connection, new: Connection) -> list[str]:
    """The ids to copy, oldest first."""
    missing: list[str] = []
    before = None
    while headers := await old.find(Query(before=before, limit=1_000)):
        before = headers[-1].id
        present = {header.id: header for header in await new.headers([header.id for header in headers])}
        for header in headers:
            if header.owned:
                raise _in_use(header.id)
            if header.id not in present:
                missing.append(header.id)
            elif _origin(present[header.id]) != _origin(header):
                raise InvalidState(f"The destination has a different run named {header.id}. Delete one of the two.")
    return missing[::-1]


async def _copy(old: Connection, new: Connection, run_ids: Sequence[str]) -> int:
    claims: list[Claim] = []  # only a claim shows the inbox
    for run_id, claim in zip(run_ids, await asyncio.gather(*map(old.claim, run_ids)), strict=True):
        if claim is None:
            raise _in_use(run_id)
        claims.append(claim)
    copied = sum(await asyncio.gather(*(_create(new, claim) for claim in claims)))
    releases = (Commit(claim.run.header, claim.epoch, obeyed=None, release=True) for claim in claims)
    await asyncio.gather(*map(old.commit, releases))
    return copied


async def _create(new: Connection, claim: Claim) -> bool:
    header, pages, drafts = claim.run
    journal = pack(header.seq, (page.body.strip()[1:-1] for page in pages))  # one page, so that it arrives whole
    unfinished = bool(drafts or claim.commands)
    if not await new.create(header._replace(owned=unfinished), journal):
        return False
    if unfinished:
        for command in claim.commands:
            await new.post(header.id, command.body)
        records = unpack(pack(0, drafts).body)
        texts = [(step or "", data["offset"], body) for (_, _, step, data), body in zip(records, drafts, strict=True)]
        await new.commit(Commit(header, 1, obeyed=None, release=True, drafts=texts))
    return True


def _origin(header: Header) -> tuple[str, float]:
    return header.program, header.created


def _in_use(run_id: str) -> InvalidState:
    return InvalidState(f"Run {run_id} is being driven. Stop the processes that use the source store, and copy again.")
