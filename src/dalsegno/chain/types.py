"""Codecs for what only chains have: a JSON Schema as a type, a `for_each` step's list, and the chain's own dict."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from dalsegno.journal.codec import ANY, Codec
from dalsegno.journal.values import plain


def codec_for(declared: Any, what: str) -> Codec:
    """Raises TypeError unless `declared` is a type that can be stored or a valid JSON Schema."""
    if declared == {"type": "string"}:
        return Codec(str)
    return _Schema(plain(declared, what), what) if isinstance(declared, Mapping) else Codec(declared).prepare(what)


class _Schema(Codec):
    def __init__(self, schema: dict[str, Any], what: str) -> None:
        from jsonschema import Draft202012Validator, SchemaError
        from referencing import Registry

        super().__init__()
        self.schema = schema
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            problem = f"{error.json_path}: {error.message[:200]}"
            raise TypeError(f"{what} is not a valid JSON Schema. Correct {problem}.") from None
        self._validator = Draft202012Validator(schema, registry=Registry())  # empty, so that no $ref is fetched

    def load(self, data: Any) -> Any:
        for problem in self._validator.iter_errors(data):
            raise ValueError(f"{problem.json_path}: {problem.message[:300]}")
        return super().load(data)


class Each(Codec):
    """A list with one output for each item."""

    def __init__(self, item: Codec) -> None:
        super().__init__()
        self._item = item

    def dump(self, value: Any, what: str) -> Any:
        return [self._item.dump(each, what) for each in value]

    def load(self, data: Any) -> Any:
        return [self._item.load(each) for each in data]

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"type": "array"}


class Outputs(Codec):
    """Each step's output as its own type, or None for a step that didn't finish."""

    def __init__(self, codecs: Mapping[str, Codec]) -> None:
        super().__init__()
        self._codecs = codecs

    def dump(self, value: Any, what: str) -> Any:
        return {name: each if each is None else self._codecs[name].dump(each, what) for name, each in value.items()}

    def load(self, data: Any) -> Any:
        # A run may have finished before a step was renamed or removed.
        return {name: each if each is None else self._codecs.get(name, ANY).load(each) for name, each in data.items()}

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"type": "object"}
