"""The OpenAI Agents SDK, which stores nothing here. Its own scripted model copies every request, so it is not used."""

from itertools import cycle
from pathlib import Path
from typing import Any

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from agents.testing import assistant_message, function_call

from benchmarks.trial import WARM_UP, Figures, Stopwatch, Tally, check

set_tracing_disabled(True)
ran = Tally()


class Caller(Model):
    def __init__(self, rounds: int) -> None:
        calls = [function_call("work", {"number": done}, call_id=f"call_{done}_0") for done in range(rounds)]
        self._replies = cycle([*calls, assistant_message("done")])

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        return ModelResponse(output=[next(self._replies)], usage=Usage(), response_id=None)

    def stream_response(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("Runner.run() does not stream.")


@function_tool
async def work(number: int) -> str:
    """Do nothing."""
    ran.add()
    return ""


async def converse(path: Path, rounds: int, runs: int) -> Figures:
    for times, length in (1, WARM_UP), (runs, rounds):
        agent = Agent(name="bench", model=Caller(length), tools=[work])
        with Stopwatch() as watch:
            results = [await Runner.run(agent, "go", max_turns=length + 1) for _ in range(times)]
        ran.expect(times * length)
        check({result.final_output for result in results}, {"done"}, "the output")
    return {"each": watch.seconds / (runs * rounds)}
