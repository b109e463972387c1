"""Exceptions as JSON, and back again without importing anything or calling a constructor of the user's."""

import os
import sys
import traceback
from contextlib import suppress
from typing import Any

from dalsegno.errors import DalsegnoError, LimitExceeded, StepFailed
from dalsegno.journal.values import clean, copy, plain

_MAX_MESSAGE = 100_000
_MAX_TRACEBACK = 4_000
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def describe(error: BaseException) -> dict[str, Any]:
    kind = type(error)
    failure: dict[str, Any] = {"module": kind.__module__, "type": kind.__qualname__, "message": _message(error)}
    if trace := _trace(error):
        failure["traceback"] = trace
    with suppress(Exception):  # converting its arguments runs the user's code
        failure["args"] = plain(_builtin(kind).__reduce__(error)[1], "An error")
    for name, value in vars(error).items():
        with suppress(TypeError, LimitExceeded):
            failure.setdefault("attributes", {})[name] = plain(value, "An error", exact=True)
    return failure


def rebuild(failure: dict[str, Any]) -> Exception:
    """The exception as its own class, if that is loaded and gives the same message. Otherwise a StepFailed."""
    with suppress(Exception):
        kind: Any = sys.modules[failure["module"]]
        for name in failure["type"].split("."):
            kind = vars(kind)[name]
        if issubclass(kind, Exception) and not issubclass(kind, StopIteration):  # a future refuses that one
            args = copy(failure.get("args", [failure["message"]]))
            error: Exception = _builtin(kind).__new__(kind, *args)
            _builtin(kind).__init__(error, *args)
            vars(error).update(copy(failure.get("attributes", {})))
            if _message(error) == failure["message"]:
                return error
    return StepFailed(headline(failure))


def headline(failure: dict[str, Any]) -> str:
    """Such as `ValueError: no such city`."""
    name: str = failure["type"].rpartition(".")[2]
    if name == StepFailed.__name__:
        return str(failure["message"])
    return f"{name}: {failure['message']}" if failure["message"] else name


def _trace(error: BaseException) -> str:
    """Without this package's frames, which would bury the user's, unless the error is an unplanned one from there."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    raiser = frames[-1] if frames and not isinstance(error, DalsegnoError) else None
    shown = [frame for frame in frames if frame is raiser or not frame.filename.startswith(_PACKAGE)]
    return clean("".join(traceback.format_list(shown))[-_MAX_TRACEBACK:])


def _message(error: BaseException) -> str:
    try:
        if isinstance(error, BaseExceptionGroup):
            return "; ".join(headline(describe(inner)) for inner in error.exceptions[:10])
        return clean(str(error)[:_MAX_MESSAGE])
    except Exception:
        return "(its __str__ raised)"


def _builtin(kind: type) -> Any:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))
