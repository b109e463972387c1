"""What the keys of a chain file mean. `schema.json` lists them, for this reader and for editors."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, TypeVar

from dalsegno.chain.document import Document, Route
from dalsegno.chain.mistakes import Origin, nearest, quote, written_at
from dalsegno.chain.steps import HumanStep, LLMStep, Step, ToolStep

MAX_NESTING = 16

_SCHEMA = json.loads(files("dalsegno.chain").joinpath("schema.json").read_bytes())
_KINDS = ("prompt", "tool", "chain", "ask")
_KEYS = {kind: [*_SCHEMA["definitions"][kind]["properties"]] for kind in _KINDS}
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_TYPES |= {name: name for name in _TYPES.values()}
_SCHEMA_WORDS = {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
# What other tools call our keys: no measure of spelling would find these.
_SYNONYMS = {"needs": "dependencies", "after": "dependencies", "depends_on": "dependencies", "requires": "dependencies"}
_SYNONYMS |= {"if": "when", "condition": "when", "args": "arguments", "with": "arguments", "id": "name"}
_SYNONYMS |= {"system": "instructions", "question": "ask", "function": "tool"}

C = TypeVar("C", bound=Callable[..., Any])


class Reader(Generic[C]):
    """Reads one file and the chains that it nests. `make` takes the arguments of `Chain`."""

    def __init__(self, make: Callable[..., C], tools: Iterable[Any] | Mapping[str, Any]) -> None:
        self._make = make
        self._tools = dict(tools) if isinstance(tools, Mapping) else _by_name(tools)
        self._reading: list[Path] = []
        self._chains: dict[tuple[Path, str], C] = {}  # by file and inherited model
        self._model: Any = None  # of the chain being read, which the chains that it nests inherit

    def read(self, path: Path, **options: Any) -> C:
        self._reading.append(path.resolve())
        document = Document(path)
        chain = self._chain(document, (), document.value, path.stem, options)
        self._chains[self._reading.pop(), repr(self._model)] = chain
        return chain

    def _chain(self, document: Document, route: Route, written: Any, name: str, options: dict[str, Any]) -> C:
        if not isinstance(written, dict):
            found = "empty" if written is None else quote(written)
            raise document.mistake(route, f"a chain is a mapping with `name` and `steps`, but this is {found}.")
        given = _given(document, route, written, _SCHEMA["properties"], "a chain")
        given.pop("$schema", None)
        if not isinstance(steps := given.pop("steps", None), list):
            raise document.mistake((*route, "steps"), "`steps` must be a list. Start each step with `- name:`.")
        outer = self._model
        given = {"name": name, "model": outer} | given | options
        self._model = given["model"]
        made = [self._step(document, (*route, "steps", index), step) for index, step in enumerate(steps)]
        self._model = outer
        with written_at(_origin(document, route, {})):
            return self._make(**given, steps=made)

    def _step(self, document: Document, route: Route, written: Any) -> Step:
        if not isinstance(written, dict):
            raise document.mistake(route, f"a step is a mapping that starts with `name:`, not {quote(written)}.")
        kinds = [key for key in written if key in _KINDS]
        if len(kinds) > 1:
            problem = f"a step cannot have both `{kinds[0]}` and `{kinds[1]}`. Remove one, or make two steps."
            raise document.mistake((*route, kinds[1]), problem)
        keys = _KEYS[kinds[0]] if kinds else dict.fromkeys(key for kind in _KINDS for key in _KEYS[kind])
        given = _given(document, route, written, keys, f"a step with `{kinds[0]}`" if kinds else "a step")
        if "name" not in given:
            raise document.mistake(route, "this step has no name. Add `name:`.")
        if not kinds or kinds[0] not in given:
            problem = f"step {quote(given['name'])} does nothing. Give it a `prompt`, a `tool`, a `chain` or an `ask`."
            raise document.mistake(route, problem)
        kind = kinds[0]
        what, at = given.pop(kind), (*route, kind)
        for key in given.keys() & {"output", "answer"}:
            given[key] = _schema(document, (*route, key), given[key])
        for key in given.keys() & {"when", "for_each"}:
            if isinstance(given[key], bool | list):
                given[key] = json.dumps(given[key], ensure_ascii=False)
        with written_at(_origin(document, route, {"prompt": kind, "tool": kind})):
            if kind == "prompt":
                return LLMStep(prompt=what, **given)
            if kind == "ask":
                return HumanStep(prompt=what, **given)
            tool = (
                self._nested(document, at, what, given["name"]) if kind == "chain" else self._tool(document, at, what)
            )
            return ToolStep(tool=tool, **given)

    def _tool(self, document: Document, at: Route, what: Any) -> Any:
        if not isinstance(what, str) or what not in self._tools:
            advice = "Tools come from `Chain.load(path, tools=[…])`, or from `--app` on the command line."
            raise document.mistake(at, f"unknown tool {quote(what)}. {nearest(what, self._tools, 'tools')} {advice}")
        return self._tools[what]

    def _nested(self, document: Document, route: Route, written: Any, name: str) -> C:
        if not isinstance(written, str):
            return self._chain(document, route, written, name, {})
        path = document.path.parent / written
        if not os.path.isfile(path):
            raise document.mistake(route, f"there is no file {quote(written)}. The path starts at this file's folder.")
        real = path.resolve()
        if real in self._reading:
            trail = " -> ".join(file.name for file in [*self._reading[self._reading.index(real) :], real])
            raise document.mistake(route, f"a chain cannot contain itself: {trail}. Remove one of these steps.")
        if len(self._reading) == MAX_NESTING:
            raise document.mistake(route, f"files are nested deeper than the limit of {MAX_NESTING}. Merge some.")
        return self._chains.get((real, repr(self._model))) or self.read(path)


def _by_name(tools: Iterable[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for tool in tools:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", None)
        if name is None or named.setdefault(name, tool) is not tool:
            raise ValueError(f"{quote(tool)} has no name of its own. Pass `tools` as a dict from names to tools.")
    return named


def _origin(document: Document, route: Route, keys: Mapping[str, str]) -> Origin:
    return lambda option: document.where((*route, keys.get(option, option)))


def _given(
    document: Document, route: Route, written: dict[str, Any], keys: Collection[str], owner: str
) -> dict[str, Any]:
    """The keys that have a value. One that starts with `x-` is the writer's own, such as a place for anchors."""
    for key in written:
        if key not in keys and not key.startswith("x-"):
            meant = _SYNONYMS.get(key)
            hint = f"Did you mean {meant!r}?" if meant in keys else nearest(key, keys, "keys")
            raise document.mistake((*route, key), f"unknown key {quote(key)} in {owner}. {hint}")
    given = {key: value for key, value in written.items() if value is not None and key in keys}
    for key in given.keys() & {"timeout", "retries", "max_workers"}:
        if number := re.fullmatch(r"(\d{1,15})(?:\.0*|(\.\d+))?", str(given[key])):  # also "4" and 4.0
            given[key] = float(number[0]) if number[2] else int(number[1])
    return given


def _schema(document: Document, route: Route, written: Any) -> dict[str, Any]:
    """The JSON Schema for a type's name, `list[name]`, a list of choices, a mapping of fields, or a schema."""
    if isinstance(written, dict) and written.keys() & _SCHEMA_WORDS:
        return written
    if isinstance(written, dict) and written:
        fields = {key: _schema(document, (*route, key), value) for key, value in written.items()}
        return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
    if isinstance(written, list) and written:
        return {"enum": written}
    if isinstance(written, str) and written in _TYPES:
        return {"type": _TYPES[written]}
    if isinstance(written, str) and (listed := re.fullmatch(r"list\[(\w+)\]", written)):
        return {"type": "array", "items": _schema(document, route, listed[1])}
    advice = "A list of choices, a mapping of fields or a JSON Schema also works."
    raise document.mistake(route, f"unknown type {quote(written)}. {nearest(written, _TYPES, 'types')} {advice}")
