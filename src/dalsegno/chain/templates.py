"""Sandboxed templates and expressions over JSON values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from dalsegno.errors import LimitExceeded

if TYPE_CHECKING:
    from minijinja import Environment

FUEL = 1_000_000  # minijinja charges for each instruction, and for the text that it builds on the way
MAX_OUTPUT = 20_000_000
MAX_OPERATORS = 1_000  # minijinja compiles `a + a + …` by recursion, and a long enough one overflows the C stack

FUNCTIONS = frozenset({"cycler", "dict", "joiner", "range"})
KEYWORDS = frozenset({"true", "false", "none", "True", "False", "None", "not", "loop", "self", "super", "caller"})

_OPENING = re.compile(r"\{#.*?(?:#\}|\Z)|\{%[-+]?\s*raw\b.*?(?:endraw|\Z)|(?P<tag>\{[{%])", re.DOTALL)
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|\w+|\S""", re.DOTALL)
_ONE_VALUE = re.compile(r"\s*\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}\s*", re.DOTALL)


class Template:
    """Text with `{{ }}` and `{% %}` in it. Raises ValueError if it could never be rendered."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.variables = _variables(source) if "{" in source else frozenset[str]()

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Fill in `values`, which are JSON. They are data: braces inside them stay as they are."""
        return _render(self._source, values) if "{" in self._source else self._source


class Expression:
    """What goes between `{{` and `}}`, with or without them. Its result is a JSON value, not text."""

    def __init__(self, source: str) -> None:
        code = (braced[1] if (braced := _ONE_VALUE.fullmatch(source)) else source).strip()
        self.variables = _variables("{{ " + code + " }}")
        self._name = code if code in self.variables else None
        # `tojson` alone would turn a misspelt field into null, where printing it fails.
        self._source = "{% set __v = (" + code + ") %}{% if __v is undefined %}{{ __v }}{% endif %}{{ __v|tojson }}"

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        if self._name is not None:
            return values[self._name]
        return json.loads(_render(self._source, values, shown=""))


class Structure:
    """A JSON value whose strings are templates. A string that is one `{{ expression }}` keeps its result's type."""

    def __init__(self, source: Any) -> None:
        self.variables = frozenset[str]()
        self._parts = self._compile(source)

    def _compile(self, source: Any) -> Any:
        if isinstance(source, str):
            part = Expression(source) if _ONE_VALUE.fullmatch(source) else Template(source)
            self.variables |= part.variables
            return part
        if isinstance(source, Mapping):
            return {key: self._compile(value) for key, value in source.items()}
        return [self._compile(value) for value in source] if isinstance(source, list | tuple) else source

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        def fill(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: fill(value) for key, value in part.items()}
            if isinstance(part, list):
                return [fill(value) for value in part]
            return part.evaluate(values) if isinstance(part, Template | Expression) else part

        return fill(self._parts)


@cache
def _environment() -> "Environment":
    from minijinja import Environment

    environment = Environment(
        fuel=FUEL,
        debug=False,
        undefined_behavior="strict",
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.remove_global("debug")
    # A value that outlives a loop's round can be nested deeper in each one, until freeing it overflows the C stack.
    environment.remove_global("namespace")
    return environment


def _variables(source: str) -> frozenset[str]:
    from minijinja import TemplateError

    branches = 0
    filters: set[str] = set()
    for tokens in _tags(source):
        branches += "elif" in tokens[:2]
        if branches + sum(token not in ",:" and token[0] not in "'\"" for token in tokens) > MAX_OPERATORS:
            raise ValueError(f"it has over {MAX_OPERATORS:,} names, operators or branches in a row. Use a tool instead")
        filters.update(name for bar, name in pairwise(tokens) if bar == "|")
    try:
        variables = _environment().undeclared_variables_in_str(source)
    except TemplateError as error:
        raise ValueError(
            f"{error.detail or error.message}{_near(error, source)}. "
            "For braces that are only text, write {% raw %}…{% endraw %} around them"
        ) from None
    for name in sorted(filters):
        if not _environment().eval_expr("name is filter", name=name):
            raise ValueError(f"there is no filter {name!r}. Some that exist: default, join, length, tojson, trim")
    return frozenset(variables - FUNCTIONS)


def _tags(source: str) -> Iterator[list[str]]:
    """The tokens inside each `{{ }}` and `{% %}`."""
    position = 0
    while opening := _OPENING.search(source, position):
        position = opening.end()
        if opening["tag"]:
            tokens, depth = [], 0
            for token in _TOKEN.finditer(source, position):
                position = token.end()
                depth += (token[0] == "{") - (token[0] == "}")
                if depth < 0:
                    break
                tokens.append(token[0])
            yield tokens


def _render(source: str, values: Mapping[str, Any], shown: str | None = None) -> str:
    from minijinja import TemplateError

    meter = _Meter()
    try:
        text = _environment().render_str(source, **{name: meter.view(value) for name, value in values.items()})
    except TemplateError as error:
        if error.kind == "OutOfFuel":
            raise LimitExceeded(f"it did more than the limit of {FUEL:,} units of work. Use a tool instead") from None
        near = _near(error, source if shown is None else shown)
        if error.kind == "UndefinedError":
            raise ValueError(f"a field is missing{near}. Check its spelling, or add `| default(…)`") from None
        raise ValueError(f"{error.detail or error.message}{near}") from None
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"a method cannot be called that way, and values cannot be changed ({error})") from None
    if max(len(text), meter.spent) > MAX_OUTPUT:
        raise LimitExceeded(f"its result is longer than the limit of {MAX_OUTPUT:,} characters. Use less of the value")
    return text


def _near(error: Any, source: str) -> str:
    if not error.range or not source:
        return ""
    start, end = error.range
    excerpt = source.encode(errors="replace")[max(0, start - 12) : min(end, start + 60) + 12].decode(errors="ignore")
    return f" near {excerpt!r}"


class _Meter:
    """Counts the text that one rendering makes of lists and objects, which minijinja's fuel does not see."""

    def __init__(self) -> None:
        self.spent = 0

    def view(self, value: Any) -> Any:
        if isinstance(value, dict):
            return _Object(value, self)
        return _List(value, self) if isinstance(value, list) else value


class _View:
    """A list or an object as a template sees it: read-only, since minijinja calls methods, and printed as JSON."""

    def __init__(self, value: Any, meter: _Meter) -> None:
        self._value = value
        self._meter = meter

    def __getitem__(self, key: Any) -> Any:
        return self._meter.view(self._value[key])

    def __len__(self) -> int:
        return len(self._value)

    def __eq__(self, other: object) -> bool:
        return bool(self._value == (other._value if isinstance(other, _View) else other))

    def __repr__(self) -> str:
        if self._meter.spent > MAX_OUTPUT:
            return ""  # minijinja would print an exception and carry on
        text = json.dumps(self._value, ensure_ascii=False)
        self._meter.spent += len(text)
        return text


class _List(_View, Sequence[Any]):
    pass


class _Object(_View, Mapping[str, Any]):
    def __iter__(self) -> Iterator[str]:
        yield from self._value
