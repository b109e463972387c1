"""Agents whose model answers at once, so that only the runtime is measured."""

import asyncio
import textwrap
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import dalsegno as ds
from benchmarks.ours.flows import sizes
from benchmarks.trial import WARM_UP, Figures, Stopwatch, Tally, check, text

ran = Tally()


@dataclass
class Caller:
    """A stand-in for a model. For `rounds` rounds it says `size` characters over `seconds`, and makes `calls` calls."""

    rounds: int
    size: int = 0
    seconds: float = 0
    calls: int = 1
    name: str = "caller"

    async def stream(self, request: ds.Request) -> AsyncIterator[str | ds.Reply]:
        done = len(request.messages) // 2
        if done == self.rounds:
            yield ds.Reply(ds.Message("assistant", (ds.Text("done"),)))
            return
        parts = [ds.ToolCall(f"call_{done}_{index}", "work", f'{{"number": {done}}}') for index in range(self.calls)]
        if self.size:
            parts.insert(0, said := ds.Text(text(self.size)))
            for chunk in (chunks := textwrap.wrap(said.text, 20) if self.seconds else [said.text]):
                yield chunk
                if self.seconds:
                    await asyncio.sleep(self.seconds / len(chunks))
        yield ds.Reply(ds.Message("assistant", tuple(parts)))


def agent(rounds: int, size: int, seconds: float) -> ds.Agent[str]:
    async def work(number: int) -> str:
        """Do nothing."""
        ran.add()
        return text(size) if size else ""

    return ds.Agent("bench", model=Caller(rounds, size, seconds), tools=[work], max_rounds=rounds + 1)


def check_conversation(state: ds.RunState[str], rounds: int) -> None:
    check(state.output, "done", "the output")
    check(len(state.messages), 2 * rounds + 2, "the number of messages")


async def converse(path: Path, rounds: int, runs: int = 1) -> Figures:
    async with ds.Runtime() as runtime:
        for times, length in (1, WARM_UP), (runs, rounds):
            program = agent(length, 0, 0)
            with Stopwatch() as watch:
                states = [await runtime.start(program, "go").result() for _ in range(times)]
            ran.expect(times * length)
            check_conversation(states[-1], length)
    return {"seconds": watch.seconds, "each": watch.seconds / (runs * rounds)}


async def transcript(path: Path, rounds: int, size: int, runs: int = 1, seconds: float = 0) -> Figures:
    await agent(WARM_UP, size, 0).execute_async("go", store=path.with_name("spare.db"))
    ran.expect(WARM_UP)
    program = agent(rounds, size, seconds)
    async with ds.Runtime(path) as runtime:
        with Stopwatch() as watch:
            results = [runtime.start(program, "go").result() for _ in range(runs)]
            states = [await result for result in results]
    ran.expect(runs * rounds)
    for state in states:
        check_conversation(state, rounds)
        check(sum(len(message.text) for message in state.messages[1:-1]), 2 * rounds * size, "the length of the text")
    return {"seconds": watch.seconds} | await sizes(path)


async def sync_tools(path: Path, calls: int, seconds: float) -> Figures:
    def work(number: int) -> None:
        """Block a thread."""
        ran.add()
        time.sleep(seconds)

    async with ds.Runtime(path) as runtime:
        for width in 1, calls:
            program = ds.Agent("bench", model=Caller(1, calls=width), tools=[work])
            with Stopwatch() as watch:
                state = await runtime.start(program, "go").result()
            ran.expect(width)
            check_conversation(state, 1)
    return {"stretch": watch.seconds / seconds}
