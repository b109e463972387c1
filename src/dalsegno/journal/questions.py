"""Questions for a person, and which answers fit them."""

from dataclasses import dataclass
from typing import Any, Literal

from dalsegno.journal.records import Data


@dataclass(frozen=True, slots=True)
class Question:
    """`schema` describes an `input`'s answer, an `approval`'s arguments, or the result of a step `in_doubt`."""

    id: str
    kind: Literal["input", "approval", "in_doubt"]
    prompt: str
    schema: dict[str, Any]
    step: str
    tool: str | None = None
    arguments: dict[str, Any] | None = None


def meaning(question: Question, value: Any) -> Data:
    """An answer in one form for its kind, so that two can be compared. Raises ValueError if it has no such form."""
    match question.kind, value:
        case "input", _:
            return {"result": value}
        case "approval", bool():
            return {"approve": value}
        case "approval", {"approve": bool(), **rest} if not rest:
            return dict(value)
        case "approval", {"approve": True, "arguments": dict(arguments), **rest} if not rest:
            return {"approve": True} if arguments == question.arguments else dict(value)
        case "approval", {"approve": False, "reason": str(), **rest} if not rest:
            return dict(value)
        case "in_doubt", "retry" | "fail":
            return {value: True}
        case "in_doubt", {"result": _, **rest} if not rest:
            return dict(value)
    raise misfit(question, f"it takes {_FORMS[question.kind]}")


def misfit(question: Question, why: object) -> ValueError:
    return ValueError(f"That answer does not fit question {question.id}, which stays open: {why}.")


_FORMS = {
    "approval": 'true, false, {"approve": true, "arguments": {...}} or {"approve": false, "reason": "..."}',
    "in_doubt": '"retry", "fail" or {"result": ...}',
}


def check(question: Question, value: Any) -> None:
    """Raise ValueError unless a result, or edited arguments, fit the question's schema."""
    if question.schema in ({}, {"type": {bool: "boolean", str: "string", int: "integer"}.get(type(value))}):
        return  # the usual answers, without the time it takes to import jsonschema
    from jsonschema import Draft202012Validator, exceptions
    from referencing import Registry

    # An empty registry, so that a schema's $ref is never fetched.
    validator = Draft202012Validator(question.schema, registry=Registry())
    if problem := exceptions.best_match(validator.iter_errors(value)):
        place = ".".join(map(str, problem.absolute_path))
        raise misfit(question, f"{place}: {problem.message[:300]}" if place else problem.message[:300])
