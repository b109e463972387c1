"""Where a chain was written, and how a mistake in it is worded."""

import difflib
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

Origin = Callable[[str], str]
"""Gives `file:line` for an option of a step or a chain, or for the whole of it when the option is empty."""

_in_file: ContextVar[Origin | None] = ContextVar("in_file", default=None)


@contextmanager
def written_at(origin: Origin) -> Iterator[None]:
    """What is constructed inside comes from this place in a chain file."""
    token = _in_file.set(origin)
    try:
        yield
    finally:
        _in_file.reset(token)


def caller() -> Origin:
    """The place in a chain file, or else the line of Python, that is constructing the step or the chain."""
    frame = sys._getframe(2)
    return _in_file.get() or _line(frame.f_code.co_filename, frame.f_lineno)


@lru_cache(maxsize=64)  # generated steps share one
def _line(file: str, number: int) -> Origin:
    return lambda option: f"{file}:{number}"


def nearest(word: object, known: Iterable[str], plural: str) -> str:
    """A sentence that offers the likely fix for an unknown `word`."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(str(word)[:100].casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    if not names:
        return f"There are no {plural}."
    return f"The {plural} are {', '.join(names[:16])}{', …' if len(names) > 16 else '.'}"


def quote(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"


def is_count(value: object, least: int) -> bool:
    return type(value) is int and value >= least


def is_duration(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf
