"""What the kernel needs of the runtime around it."""

import asyncio
from collections.abc import Awaitable, Container, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from dalsegno.journal.conversation import Conversation
from dalsegno.journal.records import Data, Page
from dalsegno.stores.protocol import Connection

if TYPE_CHECKING:
    from dalsegno.kernel.attempt import Attempt
    from dalsegno.kernel.owner import Owner
    from dalsegno.kernel.scope import Scope

# Where the running code is: in a flow, in a step, or outside any run.
current: ContextVar["Scope | Attempt | None"] = ContextVar("dalsegno", default=None)


class Closable(Protocol):
    def aclose(self) -> Awaitable[None]: ...


class Readers(Protocol):
    def committed(self, owner: "Owner", page: Page | None, restated: bool) -> None: ...

    def streamed(self, owner: "Owner", kind: str, step: str, data: Data) -> None: ...


class Host(Protocol):
    loop: asyncio.AbstractEventLoop
    store: Connection
    deps: Any
    models: Mapping[str, Any]

    @property
    def news(self) -> Readers: ...

    @property
    def expecting(self) -> Container[str]:
        """The runs for which a command has been called and is on its way. They start nothing until it arrives."""

    def now(self) -> float: ...

    def handle(self, run_id: str) -> Any:
        """The Run that users hold."""

    def use(self, resource: Closable) -> None:
        """Close this when the last runtime on this loop that used it closes."""

    def earlier_turns(self, created: Data, agent: str) -> Awaitable[list[Conversation]]:
        """What the run's session held, when it began, for the outermost agent at this path."""

    def restated(self, owner: "Owner") -> None:
        """A run that is driven here has begun to work, or been suspended."""

    def released(self, owner: "Owner", error: Exception | None) -> None: ...
