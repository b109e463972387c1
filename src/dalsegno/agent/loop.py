"""The rounds of one call of an agent.

The loop keeps no history. The ledger builds the conversation from the journal, and each model call reads it as it
starts, so messages, edits and summaries reach the model with no help from here.
"""

import asyncio
import itertools
import re
from collections.abc import Awaitable, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from dalsegno.agent.history import History
from dalsegno.errors import LimitExceeded, ModelError
from dalsegno.journal.conversation import dump_reply
from dalsegno.journal.failures import describe, headline
from dalsegno.journal.records import Data
from dalsegno.journal.values import plain
from dalsegno.kernel.attempt import Attempt
from dalsegno.kernel.blame import together
from dalsegno.kernel.call import Call
from dalsegno.kernel.scope import Scope, digest
from dalsegno.models.output import CORRECTIONS, correction, parse, schema_for
from dalsegno.models.protocol import Model, Request, ToolSpec
from dalsegno.models.step import model_step, reply_to
from dalsegno.tools.protocol import Offered

if TYPE_CHECKING:
    from dalsegno.agent.agent import Agent


class Loop:
    def __init__(self, agent: "Agent[Any]", scope: Scope) -> None:
        self._agent, self._scope = agent, scope
        self._outermost = not scope.inside_agent  # only such an agent gets messages, edits and the session
        self._history = History(scope, self._outermost, agent.model, agent.max_context_tokens)
        self._last: Data = {}  # the outcome of the last model call
        self._digested: tuple[str | None, str] = (None, "")

    async def run(self, input: Any) -> Any:
        agent, scope, misfits = self._agent, self._scope, 0
        self._say("input", "Begin." if input in (None, "") else input)
        await self._prepare()
        for round in itertools.count(1):
            if round > 1 and (round - 1) % agent.max_rounds == 0 and not scope.recorded("model", str(round)):
                spent = (
                    f"Agent {agent.name} has used its max_rounds of {agent.max_rounds}. resume() grants as many again."
                )
                await scope.limit("max_rounds", str(round), LimitExceeded(spent))
            if agent.max_context_tokens:
                await self._history.shorten(round, self._last.get("usage"))
            text = await (call := model_step(scope, "model", agent.model, self._ask_model, key=str(round)))
            self._last = call.outcome
            if calls := [part for part in self._last["message"]["parts"] if part["type"] == "tool_call"]:
                await self._call_tools(round, calls)
            elif not (self._outermost and scope.hear(str(round))):
                try:
                    return parse(agent.output_codec, text)
                except ValueError as error:
                    self._say(f"correction {round}", correction(error))
                    if (misfits := misfits + 1) % (CORRECTIONS + 1) == 0:
                        unfit = f"{agent.name}'s answers don't fit its output type: {error}. resume() asks again."
                        await scope.limit("output", str(round), ModelError(unfit))

    def _say(self, key: str, message: Any) -> None:
        self._scope.note(key, "message_added", {"message": message, "outermost": self._outermost})

    async def _prepare(self) -> None:
        agent = self._agent
        self._instructions = agent.instructions if isinstance(agent.instructions, str) else await agent.instructions()
        found = [tool for toolset in agent.toolsets for tool in await toolset.offer(self._scope)]
        self._tools = by_name(agent.name, [*agent.tools.values(), *found]) if found else agent.tools
        self._specs = tuple(ToolSpec(name, tool.description, tool.schema) for name, tool in self._tools.items())
        self._tools_digest = digest([(spec.name, spec.description, spec.parameters) for spec in self._specs])

    async def _ask_model(self, attempt: Attempt, model: Model) -> str:
        ledger, instructions, settings = self._scope.ledger, self._instructions, self._agent.settings
        if self._outermost:
            instructions = instructions if ledger.instructions is None else ledger.instructions
            settings = settings | ledger.settings
            await self._history.recall()
            self._scope.hear_now()
        context = self._compare_context(attempt, instructions)
        request = Request(
            self._history.messages(), instructions, self._specs, settings, schema_for(self._agent.output_codec)
        )
        reply = await reply_to(attempt, model, request)
        attempt.extra |= {"message": dump_reply(reply.message), "context": context}
        return reply.message.text

    def _compare_context(self, attempt: Attempt, instructions: str) -> list[Any]:
        """Say in an event if what comes before the new messages is not what the last call had."""
        if self._digested[0] is not instructions:
            self._digested = instructions, digest(instructions)
        context = [self._digested[1], self._tools_digest, self._history.revision]
        if (before := self._last.get("context", context)) != context:
            parts = zip(("instructions", "tools", "history"), before, context, strict=True)
            attempt.owner.record("context_changed", attempt.path, {"changed": [name for name, a, b in parts if a != b]})
            attempt.owner.kick()
        return context

    async def _call_tools(self, round: int, calls: list[Data]) -> None:
        """The ledger gives each result or error to the model, so there is nothing to collect."""
        work = [
            self._settle(round, index, self._begin(f"{round}.{index}", index, call)) for index, call in enumerate(calls)
        ]
        faults = [await work[0]] if len(work) == 1 else await asyncio.gather(*work)
        if found := [fault for fault in faults if fault]:
            raise together(*found)

    async def _settle(self, round: int, index: int, work: Awaitable[Any]) -> Exception | None:
        try:
            await work
        except Exception as error:
            if isinstance(work, Call):
                return None
            if isinstance(
                error, ModelError
            ):  # told of it, the model would start the program anew, and repeat its effects
                return error
            self._scope.note(
                f"{round}.{index}", "tool_call_failed", {"index": index, "error": headline(describe(error))}
            )
        return None

    def _begin(self, key: str, index: int, call: Data) -> Awaitable[Any]:
        name, details = call["name"] or "tool", {"tool_call": index}
        recorded = self._scope.recorded(name, key)
        try:
            if recorded and "refused" in recorded.call:  # and the model has been told so, whatever the tools are now
                raise ValueError(recorded.call["refused"])
            return self._find(name).with_json(self._scope, _arguments(call["arguments"]), key=key, details=details)
        except (ValueError, LimitExceeded) as error:
            problem = str(error) if name not in self._tools else f"Bad arguments for {name}: {error}"

        async def refuse(attempt: Attempt) -> None:
            raise ValueError(problem)

        return self._scope.step(
            name,
            refuse,
            key=key,
            kind="tool",
            input=call["arguments"],
            idempotent=True,
            details=details | {"refused": problem},
        )

    def _find(self, name: str) -> Offered:
        if name not in self._tools:
            near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, self._tools, 1))
            raise ValueError(f"There is no tool {name!r}.{near} The tools are: {', '.join(self._tools) or 'none'}.")
        return self._tools[name]


def by_name(agent: str, tools: Iterable[Offered]) -> dict[str, Offered]:
    """Under names that every provider accepts."""
    named: dict[str, Offered] = {}
    for tool in tools:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:64]
        if named.setdefault(name, tool) is not tool:
            raise ValueError(f"Agent {agent} has two tools that a model would know as {name!r}. Rename one, in ASCII.")
    return named


def _arguments(text: str) -> Data:
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise ValueError(f"they are not valid JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ValueError("they must be a JSON object")
    checked: Data = plain(arguments, "The arguments")
    return checked
