import asyncio
import io

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel


def test_a_listener_prints_steps_text_and_the_end(capsys):
    def add(a: int, b: int) -> int:
        return a + b

    model = ScriptedModel([ScriptedModel.call("add", a=1, b=2), ["It is ", "3\x1b", "[2J.\r\n"]])
    ds.Agent("sums", model=model, tools=[add]).execute("1 + 2?", id="r", listeners=[ds.ConsoleListener()])
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == ("run r sums", "✓ finished")
    assert "▸ add(a=1, b=2)" in lines
    assert "It is 3\\x1b[2J." in lines


async def test_steps_that_stream_at_once_are_not_mixed_up():
    gates = {"left": Gate(), "right": Gate()}

    def reply(request):
        side = request.messages[0].text
        return [f"{side} begins", gates[side], " and ends"]

    chain = ds.Chain("both", model=ScriptedModel(reply), steps=[ds.LLMStep(side, prompt=side) for side in gates])
    running = asyncio.create_task(chain.execute_async(listeners=[ds.ConsoleListener(file := io.StringIO())]))
    for gate in gates.values():
        await gate.reached
    for gate in gates.values():
        gate.open()
    await running
    lines = file.getvalue().splitlines()
    assert {"  left │ left begins and ends", "  right │ right begins and ends"} <= set(lines)
    assert lines[-2].endswith("2/2")


def test_questions_and_failures_are_printed():
    @ds.flow
    async def asking():
        return await ds.ask("Publish?", bool)

    @ds.flow
    async def failing():
        raise KeyError("city")

    listener = ds.ConsoleListener(file := io.StringIO())
    for program in (asking, failing):
        program.execute(listeners=[listener])
    lines = set(file.getvalue().splitlines())
    assert {"? q1 Publish?", "? waiting for an answer", "✗ failed: KeyError: 'city'"} <= lines
