"""A graph of steps as a program."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from dalsegno.chain.graph import link
from dalsegno.chain.mermaid import flowchart
from dalsegno.chain.mistakes import Origin, caller, is_count, is_duration, quote
from dalsegno.chain.steps import HumanStep, LLMStep, ToolStep, is_model
from dalsegno.models.protocol import Model

AUTO_WORKERS = 256


class Chain:
    """Steps that each start as soon as their dependencies finish. The output is a dict of the steps' outputs.

    A mistake in the steps raises ValueError here, with its file and line, before anything runs.
    """

    def __init__(
        self,
        name: str,
        *,
        steps: Iterable[LLMStep | ToolStep | HumanStep],
        model: str | Model | None = None,
        description: str = "",
        max_workers: int | Literal["auto"] = "auto",
        timeout: float | None = None,
        merge: Mapping[str, Callable[[Any, Any, Any], Any]] | None = None,
        origin: Origin | None = None,
    ) -> None:
        origin = origin or caller()
        self.steps = tuple(steps)
        strays = [step for step in self.steps if not isinstance(step, LLMStep | ToolStep | HumanStep)]
        for option, value, valid, wanted in (
            ("name", name, isinstance(name, str) and name, "text"),
            ("description", description, isinstance(description, str), "text"),
            ("model", model, model is None or is_model(model), "a name such as 'openai:gpt-5-mini', or a model"),
            ("max_workers", max_workers, max_workers == "auto" or is_count(max_workers, 1), "'auto', or 1 or more"),
            ("timeout", timeout, timeout is None or is_duration(timeout), "a number of seconds above 0"),
            ("steps", strays, self.steps and not strays, "one or more of LLMStep, ToolStep and HumanStep"),
        ):
            if not valid:
                raise ValueError(f"{origin(option)}: a chain's `{option}` must be {wanted}, not {quote(value)}.")
        self.name = name
        self.description = description
        self.merge = merge
        self.model = model
        self.max_workers = AUTO_WORKERS if max_workers == "auto" else max_workers
        self.timeout = timeout
        self._nodes = link(self.steps)

    @classmethod
    def load(cls, path: str | PathLike[str], *, tools: Iterable[Any] | Mapping[str, Any] = (), **options: Any) -> Self:
        """Read a chain from a `.json` file, or from any other as YAML.

        `tools` are the functions, tools and programs that the file may name. `options` are arguments of `Chain`,
        such as `model` or `merge`, and win over the file's.
        """
        from dalsegno.chain.files import Reader

        return Reader(cls, tools).read(Path(path), **options)

    def to_mermaid(self) -> str:
        """The graph as the text of a Mermaid flowchart."""
        return flowchart(self._nodes.values())
