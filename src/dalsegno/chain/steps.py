"""The three kinds of step that a chain is made of. They are definitions, checked as they are made."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from dalsegno.chain.mistakes import Origin, caller, is_count, is_duration, nearest, quote
from dalsegno.chain.templates import FUNCTIONS, KEYWORDS, Expression, Structure, Template
from dalsegno.errors import LimitExceeded
from dalsegno.models.protocol import Model

RESERVED = frozenset({"input", "item"}) | FUNCTIONS | KEYWORDS

Compiled = Template | Expression | Structure


@dataclass(frozen=True, eq=False)
class Step:
    """The options that every kind of step takes."""

    name: str
    _: KW_ONLY
    dependencies: str | Sequence[str] = ()
    title: str | None = None
    timeout: float | None = None
    retries: int | None = None
    join: Literal["all", "settled"] = "all"
    when: str | None = None
    for_each: str | None = None
    origin: Origin = field(default_factory=caller, repr=False)
    templates: dict[str, Compiled] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self._check_name()
        names = [self.dependencies] if isinstance(self.dependencies, str) else self.dependencies
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise self._wrong("dependencies", "a step's name or a list of names")
        object.__setattr__(self, "dependencies", tuple(dict.fromkeys(names)))
        if self.title is not None and not isinstance(self.title, str):
            raise self._wrong("title", "text")
        if self.timeout is not None and not is_duration(self.timeout):
            raise self._wrong("timeout", "a number of seconds above 0")
        if self.retries is not None and not is_count(self.retries, 0):
            raise self._wrong("retries", "a whole number, 0 or more")
        if self.join not in ("all", "settled"):
            raise self.mistake(
                "join", f"unknown join {quote(self.join)}. {nearest(self.join, ('all', 'settled'), 'joins')}"
            )
        for option in ("when", "for_each"):
            if getattr(self, option) is not None:
                self._compile(option, Expression)

    def mistake(self, option: str, problem: str) -> ValueError:
        return ValueError(f"{self.origin(option)}: step {quote(self.name)}: {problem}")

    def evaluate(self, option: str, values: Mapping[str, Any]) -> Any:
        """Fill in the template of one option from `values`, which are JSON."""
        try:
            return self.templates[option].evaluate(values)
        except (ValueError, LimitExceeded) as error:
            raise type(error)(str(self.mistake(option, f"cannot fill in `{option}`: {error}."))) from None

    def _check_name(self) -> None:
        if not isinstance(self.name, str):
            raise self._wrong("name", "text")
        if not self.name.isidentifier():
            usable = re.sub(r"\W+", "_", self.name).strip("_")
            usable = usable if usable.isidentifier() else f"step_{usable}"
            raise self.mistake(
                "name", f"templates cannot use this name. Call it {quote(usable)}, and put free text in `title`."
            )
        if self.name in RESERVED:
            raise self.mistake("name", f"this name is reserved in templates. Use another, such as '{self.name}_step'.")

    def _wrong(self, option: str, wanted: str) -> ValueError:
        return self.mistake(option, f"`{option}` must be {wanted}, not {quote(getattr(self, option))}.")

    def _check_schema(self, option: str) -> None:
        if isinstance(schema := getattr(self, option), Mapping):
            from jsonschema import Draft202012Validator, SchemaError

            try:
                Draft202012Validator.check_schema(dict(schema))
            except SchemaError as error:
                problem = f"`{option}` is not a valid JSON Schema. Correct {error.json_path}: {error.message[:200]}."
                raise self.mistake(option, problem) from None

    def _compile(self, option: str, kind: type[Compiled]) -> None:
        source = getattr(self, option)
        if kind is not Structure and not (isinstance(source, str) and source.strip()):
            raise self._wrong(option, "an expression in quotes" if kind is Expression else "text")
        try:
            self.templates[option] = kind(source)
        except ValueError as error:
            raise self.mistake(option, f"cannot read `{option}`: {error}.") from None


@dataclass(frozen=True, eq=False, kw_only=True)
class LLMStep(Step):
    """Ask a model. `prompt` and `instructions` are templates, and `output` is a type or a JSON Schema."""

    prompt: str
    model: str | Model | None = None
    instructions: str = ""
    output: Any = str
    settings: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._compile("prompt", Template)
        self._check_schema("output")
        if self.instructions != "":
            self._compile("instructions", Template)
        if self.model is not None and not is_model(self.model):
            raise self._wrong("model", "a name such as 'openai:gpt-5-mini', or a model")
        if self.settings is not None and not isinstance(self.settings, Mapping):
            raise self._wrong("settings", "a mapping of request parameters")


@dataclass(frozen=True, eq=False)
class ToolStep(Step):
    """Call a function, a tool or a program.

    Its parameters are filled by name from `arguments`, whose strings are templates, and then from `input`, `item` and
    the steps that it depends on. `**kwargs` takes every direct dependency that no parameter names.
    """

    tool: Any
    _: KW_ONLY
    arguments: Mapping[str, Any] | None = None
    signature: inspect.Signature = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        nested = hasattr(self.tool, "steps")
        if not nested and not callable(self.tool):
            raise self._wrong("tool", "a function, a tool or a program")
        object.__setattr__(self, "signature", inspect.signature((lambda input=None: None) if nested else self.tool))
        if self.arguments is None:
            return
        if not isinstance(self.arguments, Mapping):
            raise self._wrong("arguments", "a mapping from parameters to values")
        self._compile("arguments", Structure)
        for name in self.arguments:
            if name not in self.parameters and not self.takes_any:
                hint = nearest(name, self.parameters, "parameters")
                raise self.mistake("arguments", f"its tool has no parameter {quote(name)}. {hint}")

    @property
    def parameters(self) -> dict[str, bool]:
        """The tool's named parameters, and whether each must be given."""
        return {
            name: parameter.default is parameter.empty
            for name, parameter in self.signature.parameters.items()
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        }

    @property
    def takes_any(self) -> bool:
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.signature.parameters.values())


@dataclass(frozen=True, eq=False, kw_only=True)
class HumanStep(Step):
    """Ask a person. `answer` is a type or a JSON Schema, and `timeout` is a deadline by the wall clock."""

    prompt: str
    answer: Any = str

    def __post_init__(self) -> None:
        super().__post_init__()
        self._compile("prompt", Template)
        self._check_schema("answer")


def is_model(value: object) -> bool:
    return bool(value) if isinstance(value, str) else hasattr(value, "stream")
