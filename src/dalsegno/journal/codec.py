"""Passing values through a declared type, so that a flow sees the same on its first run and on a replay."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, ValidationError, to_json

from dalsegno.journal.values import as_is, copy, field_names, plain, sort_sets

if TYPE_CHECKING:
    from pydantic import TypeAdapter

# These need no pydantic, which takes longer to import than most runs take to replay.
_SIMPLE: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Codec:
    """Writes values of one type as plain JSON, and reads them back."""

    def __init__(self, annotation: Any = Any) -> None:
        self.annotation = type(None) if annotation is None else annotation
        self.untyped = annotation is Any or annotation is object
        self._simple = self.annotation if isinstance(self.annotation, type) and self.annotation in _SIMPLE else None

    def prepare(self, what: str) -> "Codec":
        """Raise now, before any work is done, if values of the type can't be stored."""
        if not (self.untyped or self._simple):
            from pydantic import PydanticUserError

            try:
                self._adapter.rebuild()
            except (PydanticUserError, NameError):
                raise TypeError(
                    f"{what} is declared as {self._name}, which cannot be stored. "
                    "Declare a pydantic model, a dataclass or a JSON type."
                ) from None
        return self

    def dump(self, value: Any, what: str) -> Any:
        """Plain JSON that `load` is known to accept. Raises TypeError, naming `what`, if there is none."""
        if self.untyped or type(value) is self._simple:
            return value if as_is((value,)) else plain(value, what)
        plain(value, what)  # names the place of what can't be stored, and keeps to the limits
        try:
            (value,) = self._adapter.validate_python((value,))
            (data,) = self._adapter.dump_python((value,), mode="json", round_trip=True, by_alias=True, warnings=False)
            data = plain(data, what)
            sort_sets(value, data)
            loss = _loss(value, self.load(data))
        except (ValueError, PydanticSerializationError) as error:
            raise TypeError(f"{what} does not fit its declared type {self._name}: {explain(error, 1)}") from None
        if loss:
            raise TypeError(f"{what} cannot be stored whole as {self._name}: {loss}")
        return data

    def load(self, data: Any) -> Any:
        """A fresh value from plain JSON. Raises ValueError if the JSON doesn't fit the type."""
        if type(data) is self._simple:
            return data
        if self.untyped:
            return copy(data)
        try:
            return self._adapter.validate_json(to_json([data]))[0]
        except ValidationError as error:
            raise ValueError(explain(error, 1)) from None

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of what `load` accepts."""
        if self.untyped:
            return {}
        if self._simple:
            return {"type": _SIMPLE[self._simple]}
        from pydantic import TypeAdapter

        schema: dict[str, Any] = plain(TypeAdapter(self.annotation).json_schema(), "The schema")
        return schema

    @cached_property
    def _adapter(self) -> "TypeAdapter[Any]":
        from pydantic import ConfigDict, TypeAdapter

        # Inside a tuple, because pydantic takes no config for a dataclass or a model itself.
        config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="strings")
        return TypeAdapter(tuple[self.annotation], config=config)  # type: ignore[name-defined]

    @property
    def _name(self) -> str:
        return self.annotation.__name__ if isinstance(self.annotation, type) else str(self.annotation)


ANY = Codec()


def explain(error: Exception, skip: int = 0) -> str:
    """A validation error on one line, without the first `skip` parts of each place."""
    if not isinstance(error, ValidationError):
        return str(error)
    problems = [(".".join(map(str, found["loc"][skip:])), found["msg"]) for found in error.errors()[:5]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)


def _loss(value: Any, loaded: Any) -> str | None:
    """What pydantic silently dropped between a value and its stored form."""
    if value == loaded:
        return None
    if hasattr(value, "get_secret_value"):
        return "it holds a secret, which would be stored as asterisks. Pass secrets in deps."
    pairs: Iterable[tuple[Any, Any]] = ()
    if (names := field_names(value)) and (kept := field_names(loaded)):
        if lost := [name for name in names if name not in kept]:
            return f"{type(value).__name__} would lose {', '.join(lost)}. Declare that class, or a union with it."
        pairs = ((getattr(value, name), getattr(loaded, name)) for name in names)
    elif isinstance(value, dict) and isinstance(loaded, dict):
        pairs = zip(value.values(), loaded.values(), strict=False)
    elif isinstance(value, list | tuple) and isinstance(loaded, list | tuple):
        pairs = zip(value, loaded, strict=False)
    return next(filter(None, (_loss(*pair) for pair in pairs)), None)
