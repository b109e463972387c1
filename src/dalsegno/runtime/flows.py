"""`@flow`: a program written as an async function."""

import functools
import inspect
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Protocol, TypeVar, overload

from dalsegno.journal.codec import ANY, Codec, declared
from dalsegno.kernel.memory import Merge
from dalsegno.kernel.scope import Scope
from dalsegno.runtime.program import Program

Input = TypeVar("Input")
Output = TypeVar("Output")


class Flow(Program[Input, Output]):
    kind = "flow"

    def __init__(self, function: Callable[..., Coroutine[Any, Any, Output]], merge: Mapping[str, Merge] | None) -> None:
        if not inspect.iscoroutinefunction(function):
            raise TypeError(
                f"@ds.flow goes on an `async def`, which {getattr(function, '__name__', function)!r} is not."
            )
        super().__init__(function.__name__, inspect.getdoc(function) or "", merge)
        functools.update_wrapper(self, function, updated=())
        self.function = function
        parameters = list(inspect.signature(function).parameters.values())
        self.parameter = parameters[0] if parameters else None
        if parameters[1:] or (self.parameter and self.parameter.kind > self.parameter.POSITIONAL_OR_KEYWORD):
            raise TypeError(f"Flow {self.name} must take one input or none. Put several in a dataclass or a model.")

    @functools.cached_property
    def input_codec(self) -> Codec:
        if self.parameter is None:
            return ANY
        return Codec(declared(self.function, self.parameter.name)).prepare(f"The input of {self.name}")

    @functools.cached_property
    def output_codec(self) -> Codec:
        return Codec(declared(self.function, "return")).prepare(f"The output of {self.name}")

    def dump_input(self, input: Any) -> Any:
        if self.parameter is None and input is not None:
            raise TypeError(f"Flow {self.name} takes no input. Give its function a parameter, or leave the input out.")
        if self.parameter and input is None and self.parameter.default is not self.parameter.empty:
            input = self.parameter.default
        return super().dump_input(input)

    async def perform(self, scope: Scope, input: Input) -> Output:
        return await (self.function(input) if self.parameter else self.function())


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[[Input], Coroutine[Any, Any, Output]], /) -> Program[Input, Output]: ...
    @overload
    def __call__(self, function: Callable[[], Coroutine[Any, Any, Output]], /) -> Program[None, Output]: ...


@overload
def flow(function: Callable[[Input], Coroutine[Any, Any, Output]], /) -> Program[Input, Output]: ...
@overload
def flow(function: Callable[[], Coroutine[Any, Any, Output]], /) -> Program[None, Output]: ...
@overload
def flow(*, merge: Mapping[str, Merge] | None = None) -> _Decorator: ...
def flow(function: Any = None, /, *, merge: Mapping[str, Merge] | None = None) -> Any:
    """Make an async function a program. It runs again from the top on every resume, so I/O belongs in steps."""
    if function is None:
        return lambda function: Flow(function, merge)
    return Flow(function, merge)
