"""What a model is shown: the session's earlier turns and this run's, the oldest of them summarised if need be."""

from functools import partial

from dalsegno.errors import ModelError
from dalsegno.journal.conversation import user_message
from dalsegno.journal.messages import Image, Message, Text, ToolCall, ToolResult
from dalsegno.journal.records import Data
from dalsegno.kernel.attempt import Attempt
from dalsegno.kernel.scope import Scope
from dalsegno.models.protocol import Model, Request
from dalsegno.models.step import model_step, reply_to

_BYTES_A_TOKEN = 4
_IMAGE_TOKENS = 1_000
_TRANSPORT = ("timeout", "extra_headers")  # the other settings are about the agent's own answers
_SUMMARISE = (
    "Summarise the conversation that you are given, for the assistant that will carry it on. Keep the user's goals, "
    "every action already taken with its result, and names, numbers and decisions. Reply with the summary alone."
)


class History:
    def __init__(self, scope: Scope, outermost: bool, model: str | Model, limit: int | None) -> None:
        self._scope, self._model, self._limit = scope, model, limit or 0
        self._in_session = outermost and "earlier" in scope.ledger.created
        self._earlier: list[Message] | None = None if self._in_session else []
        self._inherited: tuple[str, int] | None = None  # an earlier run's summary, and how many messages it covers
        self._earlier_tokens: int | None = None if self._in_session else 0

    @property
    def revision(self) -> int:
        return self._scope.ledger.conversations[self._scope.path].revision

    async def recall(self) -> None:
        """In a step: read the session, once for each time that the run is driven."""
        if self._earlier is None:
            earlier: list[Message] = []
            owner = self._scope.execution.owner
            for conversation in await owner.host.earlier_turns(owner.ledger.created, self._scope.path):
                summary = conversation.summary
                if summary and summary["after"] == len(earlier):  # else that run had not seen all that came before it
                    self._inherited = summary["text"], len(earlier) + summary["covers"]
                earlier += conversation.closed()
            self._earlier = earlier

    def messages(self) -> list[Message]:
        summary, _, rest = self._parts()
        return rest if summary is None else [user_message(f"A summary of the conversation so far:\n{summary}"), *rest]

    async def shorten(self, round: str, usage: Data | None, settings: Data) -> None:
        """In the flow: summarise if the next request would be over the limit. The ledger keeps earlier summaries."""
        scope = self._scope
        if self._earlier_tokens is None:
            self._earlier_tokens = await scope.step("recall", self._measure_session, idempotent=True)
        if self._too_long(usage):
            body = partial(self._summarise, {name: settings[name] for name in _TRANSPORT if name in settings})
            await model_step(scope, "summary", self._model, body, key=f"{round} {self._limit}")

    def _parts(self) -> tuple[str | None, int, list[Message]]:
        """The summary, how many messages it stands for, and the messages after those."""
        own, earlier = self._scope.ledger.conversations[self._scope.path], self._earlier or []
        text, covers = self._inherited or (None, 0)
        if own.summary:
            text, covers = own.summary["text"], max(len(earlier) + own.summary["covers"], 0)
        rest = earlier[covers:] + own.messages[max(covers - len(earlier), 0) :]
        return (text, covers + 1, rest[1:]) if rest[0].role == "tool" else (text, covers, rest)  # a run was deleted

    def _too_long(self, usage: Data | None) -> bool:
        own = self._scope.ledger.conversations[self._scope.path]
        estimate = sum(map(_tokens, own.messages[max(own.summary["covers"], 0) if own.summary else 0 :]))
        estimate += len(own.summary["text"].encode()) // _BYTES_A_TOKEN if own.summary else self._earlier_tokens or 0
        counted = usage["input_tokens"] + usage["output_tokens"] + _tokens(own.messages[-1]) if usage else 0
        return max(estimate, counted) > self._limit

    async def _measure_session(self, attempt: Attempt) -> int:
        await self.recall()
        own = self._scope.ledger.conversations[self._scope.path].messages
        return sum(map(_tokens, self.messages())) - sum(map(_tokens, own))

    async def _summarise(self, settings: Data, attempt: Attempt, model: Model) -> str:
        """Keep the newest whole rounds that fit in half the limit, and at least one."""
        await self.recall()
        summary, covered, rest = self._parts()
        cut, kept = len(rest), 0
        for index in reversed(range(len(rest))):
            kept += _tokens(rest[index])
            if rest[index].role != "tool":
                if kept > self._limit // 2 and cut < len(rest):
                    break
                cut = index
        transcript, size = "\n".join(map(_transcribe, rest[:cut])), max(self._limit * _BYTES_A_TOKEN, 4_000)
        for start in range(0, len(transcript), size):  # in pieces, so that this request fits as well
            piece = (f"Summary of what came before: {summary}\n" if summary else "") + transcript[start : start + size]
            request = Request([user_message(piece)], _SUMMARISE, settings=settings)
            summary = (await reply_to(attempt, model, request, aloud=False)).message.text
            if not summary.strip():
                raise ModelError(f"{model.name} gave an empty summary of the conversation. Try again.", passing=True)
        if cut:
            after = len(self._earlier or ())
            attempt.extra |= {"covers": covered + cut - after, "after": after}
        return summary or ""


def _tokens(message: Message) -> int:
    """An estimate, for what no provider has counted yet."""
    images = sum(
        len(part.images) if isinstance(part, ToolResult) else isinstance(part, Image) for part in message.parts
    )
    return len(_transcribe(message).encode()) // _BYTES_A_TOKEN + images * _IMAGE_TOKENS


def _transcribe(message: Message) -> str:
    lines = []
    for part in message.parts:
        match part:
            case Text():
                lines.append(f"{message.role}: {part.text}")
            case ToolCall():
                lines.append(f"assistant called {part.name}({part.arguments})")
            case ToolResult():
                lines.append(f"{'tool error' if part.is_error else 'tool result'}: {part.text}")
            case Image():
                lines.append(f"{message.role}: [image]")
    return "\n".join(lines)
