"""For testing programs built on dalsegno, and stores."""

from typing import TYPE_CHECKING, Any

from dalsegno.testing.faults import advance, crash
from dalsegno.testing.gate import Gate
from dalsegno.testing.scripted import ScriptedModel

if TYPE_CHECKING:
    from dalsegno.testing.conformance import StoreConformance

__all__ = ["Gate", "ScriptedModel", "StoreConformance", "advance", "crash"]


def __getattr__(name: str) -> Any:
    if name == "StoreConformance":  # it needs pytest, which the rest doesn't
        from dalsegno.testing.conformance import StoreConformance

        return StoreConformance
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
