"""A run's statuses, and the one table of what each command does in each."""

from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUSPENDED = "suspended"
    PAUSED = "paused"
    WAITING = "waiting"
    ORPHANED = "orphaned"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = frozenset({Status.FINISHED, Status.FAILED, Status.CANCELLED})
DRIVEN = frozenset({Status.RUNNING, Status.SUSPENDED})  # a run in one of these is orphaned once its owner dies

# Where a command leads. "=" leaves the status as it is, and "-" is refused.
# A driven run gets there once its steps in flight allow. Without the program at hand, running means queued.
_TABLE = """
               suspend    pause   cancel     resume   send     answer   edit
    queued     =          paused  cancelled  running  =        =        =
    running    suspended  paused  cancelled  =        =        =        -
    suspended  =          paused  cancelled  running  =        =        =
    paused     =          =       cancelled  running  =        =        =
    waiting    =          paused  cancelled  running  running  running  =
    orphaned   paused     paused  cancelled  running  =        running  =
    finished   =          =       =          =        -        -        -
    failed     =          =       =          running  -        -        =
    cancelled  =          =       =          running  -        -        =
"""
_VERBS, *_ROWS = (line.split() for line in _TABLE.strip().splitlines())

TRANSITIONS: dict[Status, dict[str, Status | None]] = {
    Status(status): {
        verb: None if cell == "-" else Status(status if cell == "=" else cell)
        for verb, cell in zip(_VERBS, cells, strict=True)
    }
    for status, *cells in _ROWS
}
