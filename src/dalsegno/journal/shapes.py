"""The fields of each type of record, for checking a journal that comes from outside. docs/formats.md explains them."""

from typing import Any

_TEXT_OR_NONE = (str, type(None))
_TIME = (int, float)
_TIME_OR_NONE = (*_TIME, type(None))

# A shape is a type or a tuple of types, a list of one shape, or a dict of shapes in which "name?" may be left out
# and "*" stands for every value.
_ERROR = {"module": str, "type": str, "message": str, "traceback?": str}
_USAGE = {"input_tokens": int, "output_tokens": int}
_EDIT = {"memory?": dict, "settings?": dict, "instructions?": str, "breakpoints?": [str]}
_CALL = {"name": str, "kind": str, "key": str, "idempotent": bool, "number?": int, "tool_call?": int}
_PART = {"type": str, "text?": str, "id?": str, "name?": str, "arguments?": str}
_WRITES = {"*": {"saw": [int]}}
_FAILED = {"error": _ERROR, "usage?": _USAGE}

_SHAPES: dict[str, dict[str, Any]] = {
    "run_created": _EDIT
    | {"format": int, "program": str, "input": object, "session": _TEXT_OR_NONE, "priority": int, "metadata": dict}
    | {"seed": str, "max_tokens?": int, "target?": str, "earlier?": {"session": str, "until": _TIME}},
    "run_status": {"status": str, "stopping?": str, "waits_for?": _TEXT_OR_NONE, "wake_at?": _TIME_OR_NONE}
    | {"error?": str, "traceback?": str, "blamed?": [str], "at?": str},
    "run_resumed": {"streamed?": dict},
    "run_edited": _EDIT,
    "stop_requested": {"stop": str, "at?": str},
    "steps_planned": {"steps": [{"name": str, "kind": str}]},
    "step_proposed": _CALL,
    "step_started": _CALL,
    "step_retrying": _FAILED | {"until": _TIME},
    "step_stopped": {"reason": str, "error?": _ERROR, "usage?": _USAGE},
    "step_skipped": {"reason?": str},
    "step_finished": {"output": object, "usage?": _USAGE, "memory?": _WRITES, "message?": {"parts": [_PART]}},
    "step_failed": _FAILED,
    "wait_started": _CALL | {"until?": _TIME},
    "wait_ended": {"error?": _ERROR},
    "text": {"text?": str, "attempt": int, "offset": int},
    "question_asked": {"id": str, "kind": str, "prompt": str, "schema": dict, "tool?": str},
    "question_answered": {"id": str, "value": object, "streamed?": dict},
    "tool_call_failed": {"index": int, "error": str},
}


def fits(kind: str, data: dict[str, Any]) -> bool:
    """Whether a record has the fields that readers rely on. What only the fold reads, the fold checks."""
    finished = (
        data.get("status") == "finished" if kind == "run_status" else kind == "wait_ended" and "error" not in data
    )
    return _fits(_SHAPES.get(kind, dict), data) and not (finished and "output" not in data)


def _fits(shape: Any, value: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(shape[0], item) for item in value)
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    if "*" in shape:
        return isinstance(value, dict) and _fits([shape["*"]], list(value.values()))
    return isinstance(value, dict) and all(
        _fits(part, value[name]) if (name := key.rstrip("?")) in value else key != name for key, part in shape.items()
    )
