"""The types that a function declares, however it was written: as text, in a partial, a method or another function."""

import inspect
import re
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

_local_types: WeakKeyDictionary[Callable[..., Any], dict[str, Any]] = WeakKeyDictionary()


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name what is not defined yet, or only for type checkers."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        return inspect.signature(function)


def name_of(function: Callable[..., Any]) -> str:
    named = function.func if isinstance(function, partial) else function
    return getattr(named, "__name__", type(named).__name__)


def keep_local_types(function: Callable[..., Any]) -> None:
    """While the function around this one still runs, note what its annotations name there. As text they keep none."""
    source = _source(function)
    if not inspect.isfunction(source) or "<locals>" not in source.__qualname__:
        return
    signature = signature_of(source)
    written = [signature.return_annotation, *(each.annotation for each in signature.parameters.values())]
    names = {name for each in written if isinstance(each, str) for name in re.findall(r"\w+", each)}
    frame: FrameType | None = sys._getframe(1) if names else None
    while frame:
        around = source.__qualname__.startswith(f"{frame.f_code.co_qualname}.<locals>.")
        if around and frame.f_globals is source.__globals__:
            found = {name: value for name, value in frame.f_locals.items() if name in names}
            _local_types[source] = found | _local_types.get(source, {})
        frame = frame.f_back


def declared(function: Callable[..., Any], name: str) -> Any:
    """The type that a function declares for a parameter, or for "return". Any if it declares none."""
    if name == "return" and inspect.isclass(made := function.func if isinstance(function, partial) else function):
        return made
    signature = signature_of(function)
    annotation = signature.return_annotation if name == "return" else signature.parameters[name].annotation
    if annotation is inspect.Signature.empty:
        return Any
    source = _source(function)
    nearby: dict[str, Any] = {}
    if inspect.isfunction(source):
        nearby |= _local_types.get(source, {})
        for variable, cell in zip(source.__code__.co_freevars, source.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                nearby[variable] = cell.cell_contents
    holder = SimpleNamespace(__annotations__={name: annotation})
    try:
        return typing.get_type_hints(holder, getattr(source, "__globals__", {}), nearby, include_extras=True)[name]
    except NameError as error:
        raise TypeError(
            f"The type of {name} in {name_of(function)} cannot be found: {error}. "
            "Define or import it at the top of the module, outside TYPE_CHECKING."
        ) from None


def _source(function: Any) -> Any:
    """The plain function that holds a callable's annotations, and so sees the names in them."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _source(function.func)
    if inspect.ismethod(function):
        return _source(function.__func__)
    if inspect.isroutine(function):
        return function
    return inspect.unwrap(function.__init__ if inspect.isclass(function) else type(function).__call__)
