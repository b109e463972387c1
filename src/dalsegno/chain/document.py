"""A YAML or JSON file as plain values that can name their lines."""

import json
import math
import re
import warnings
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from dalsegno.chain.mistakes import quote

MAX_BYTES = 4_000_000
MAX_DEPTH = 64
MAX_VALUES = 500_000
MAX_TEXT = 4 * MAX_BYTES

Route = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to one value."""

_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = (
    f"values are nested deeper than the limit of {MAX_DEPTH}. Flatten them, and look for an alias inside itself."
)
_YAML_ADVICE = "Indent with spaces, close every quote and bracket, and put text that has `: ` or `{{` in quotes."
_JSON_STRING = r'"(?:\\.|[^"\\\n])*+"?'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_JSON_LAST_COMMA = re.compile(rf"({_JSON_STRING})|,(?=\s*+[\]}}])")


class Document:
    """A file's contents as `value`. Raises ValueError, with the line, for one that cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes. Move data into the chain's input.")
        try:
            self._text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self._at(content.count(b"\n", 0, error.start), "this is not UTF-8. Save it as UTF-8.") from None
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = MAX_DEPTH + 1
        self._values = self._characters = 0
        self.value = self._plain(self._read_json() if path.suffix.lower() == ".json" else self._read_yaml(), ())

    def where(self, route: Route) -> str:
        """`file:line` of the value at `route`, or of the nearest one around it."""
        node = self._root
        line = node.start_mark.line if node else 0
        for part in route:
            if isinstance(node, SequenceNode) and isinstance(part, int):
                marked = node = node.value[part]
            elif isinstance(node, MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
                marked, node = pairs[-1]
            else:
                break
            line = marked.start_mark.line
        return f"{self.path}:{line + 1}"

    def mistake(self, route: Route, problem: str) -> ValueError:
        return ValueError(f"{self.where(route)}: {problem}")

    def _at(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}:{line + 1}: {problem}")

    @cached_property
    def _root(self) -> Node | None:
        # JSON's own parser is a hundred times faster but keeps no lines, so YAML's finds them when one is needed.
        try:
            return self._compose(self._text.replace("\t", " "))
        except YAMLError:
            return None

    def _compose(self, text: str) -> Node | None:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            root: Node | None = self._yaml.compose(text)
        return root

    def _read_json(self) -> Any:
        for extra in (_JSON_COMMENT, _JSON_LAST_COMMA):
            self._text = extra.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), self._text)
        try:
            return json.loads(self._text, object_pairs_hook=tuple)
        except json.JSONDecodeError as error:
            raise self._at(error.lineno - 1, f"this is not JSON: {error.msg} (column {error.colno}).") from None
        except RecursionError:
            raise self._at(0, _TOO_DEEP) from None
        except ValueError:
            raise self._at(0, "a number has too many digits. Put it in quotes.") from None

    def _read_yaml(self) -> Node | None:
        try:
            self._root = self._compose(self._text)
        except MaxDepthExceededError as error:
            raise self._at(error.problem_mark.line, _TOO_DEEP) from None
        except MarkedYAMLError as error:
            problem = ", ".join(filter(None, (error.context, error.problem)))
            # A quote or a bracket that was never closed is found out far below the line that opened it.
            opened = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
            line = (error.context_mark if opened else error.problem_mark).line
            raise self._at(line, f"this is not YAML: {problem}. {_YAML_ADVICE}") from None
        except ReaderError as error:
            line = self._text.count("\n", 0, error.position)
            raise self._at(line, f"YAML forbids the character U+{error.character:04X}. Remove it.") from None
        except (ValueError, OverflowError, AssertionError) as error:
            # ruamel.yaml lets these through for an escape that is no character and for a version that it doesn't know.
            raise self._at(self._yaml.reader.line, f"this is not YAML: {error}.") from None
        return self._root

    def _plain(self, value: Any, route: Route) -> Any:
        """Build a value from YAML's nodes or JSON's pairs. Aliases are copied out, so the limits count each use."""
        if len(route) > MAX_DEPTH:
            raise self.mistake(route, _TOO_DEEP)
        value = self._open(value, route) if isinstance(value, Node) else value
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if self._values > MAX_VALUES or self._characters > MAX_TEXT:
            limits = f"{MAX_VALUES:,} values or {MAX_TEXT:,} characters"
            raise self.mistake(route[:3], f"over the limit of {limits}, counting each use of an alias. Use fewer.")
        if isinstance(value, tuple):
            return self._mapping(value, route)
        if isinstance(value, list):
            return [self._plain(member, (*route, index)) for index, member in enumerate(value)]
        if isinstance(value, float) and not math.isfinite(value):
            raise self.mistake(route, f"{value} is not a number that JSON has. Leave it out, or put it in quotes.")
        return value

    def _mapping(self, pairs: tuple[tuple[str | Node, Any], ...], route: Route) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for written, member in pairs:
            if not isinstance(written, str | ScalarNode):
                raise self.mistake(route, "YAML reads this as a mapping. Put text that starts with {{ in quotes.")
            key = written if isinstance(written, str) else written.value
            self._characters += len(key)
            if key in own:
                raise self.mistake((*route, key), f"{quote(key)} is given twice. Remove one, or start a new step here.")
            value = self._plain(member, (*route, key))
            if isinstance(written, str) or written.tag != _TAG + "merge":
                own[key] = value
                continue
            for shared in value if isinstance(value, list) else [value]:
                if not isinstance(shared, dict):
                    raise self.mistake((*route, key), "`<<` takes the alias of a mapping, such as `<<: *common`.")
                merged = shared | merged
        return merged | own

    def _open(self, node: Node, route: Route) -> Any:
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            return tuple(node.value)
        if isinstance(node, SequenceNode) and kind == "seq":
            return node.value
        if isinstance(node, ScalarNode) and kind in ("str", "timestamp", "value", "merge"):
            # An emoji escaped as JSON escapes it arrives as two halves.
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if isinstance(node, ScalarNode) and kind in ("null", "bool", "int", "float"):
            with suppress(ValueError, LookupError), warnings.catch_warnings(action="ignore", category=YAMLWarning):
                return self._yaml.constructor.yaml_constructors[node.tag](self._yaml.constructor, node)
        raise self.mistake(
            route, f"cannot read this value as {quote(kind)}. Remove any `!tag`, and put text in quotes."
        )
