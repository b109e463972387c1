import asyncio
from dataclasses import dataclass
from typing import Literal

import pydantic
import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel, crash
from tests.support.effects import Effects

call = ScriptedModel.call
PICTURE = ds.Image(bytes(range(256)), "image/png")


def said(request):
    return [(message.role, message.text) for message in request.messages]


async def test_the_calls_of_a_round_run_together_and_their_results_keep_their_order():
    effects, first, second = Effects(), Gate(), Gate()
    model = ScriptedModel([[call("a"), call("b")], "done"])
    agent = ds.Agent("x", model=model, tools=[effects.tool("a", gate=first), effects.tool("b", gate=second)])
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Go.")
        await first.reached
        second.open()
        async for event in run.events():
            if (event.type, event.step) == ("step_finished", "b"):
                first.open()
        state = await run.result()
    assert said(model.requests[1])[-1] == ("tool", "a\nb")
    assert (state.output, state.usage) == ("done", ds.Usage(4, 3))


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("divide", '{"a": 1, "b": 0}', "ZeroDivisionError"),
        ("divide", '{"a": 1, "b": ', "not valid JSON"),
        ("divide", '{"a": 1, "b": NaN}', "not valid JSON"),
        ("divide", "[1, 2]", "must be a JSON object"),
        ("divide", "", "a: Missing required"),
        ("divide", '{"a": "one", "b": 2}', "a: Input should be a valid integer"),
        ("divide", '{"a": 1, "b": 2, "c": 3}', "c: Unexpected"),
        ("divid", "{}", "Did you mean divide?"),
        ("", "{}", "The tools are: divide"),
        ("../\x00#2" * 100, "{}", "There is no tool"),
    ],
    ids=range(10),
)
def test_a_bad_call_goes_back_to_the_model(name, arguments, told):
    def divide(a: int, b: int) -> float:
        return a / b

    model = ScriptedModel([[ds.ToolCall("", name, arguments), call("divide", a=6, b=3)], "done"])
    state = ds.Agent("x", model=model, tools=[divide]).execute("Go.")
    bad, good = model.requests[1].messages[-1].parts
    assert (bad.is_error, good.is_error, good.text, state.output) == (True, False, "2.0", "done")
    assert told in bad.text
    assert all(step.path.isprintable() and len(step.path) < 70 for step in state.steps)


async def test_max_rounds_fails_the_run_and_a_resume_grants_as_many_again():
    effects, model = Effects(), ScriptedModel([call("a")] * 5 + ["done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[effects.tool("a")], max_rounds=2), "Go.")
        for rounds in (2, 4):
            assert "max_rounds of 2" in (await run.result()).error
            assert len(model.requests) == len(effects) == rounds
            await run.resume()
        assert (await run.result()).output == "done"


async def test_max_tokens_fails_the_run_before_the_next_model_call():
    effects, model = Effects(), ScriptedModel([call("a"), call("a"), "done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[effects.tool("a")]), "Go.", max_tokens=5)
        state = await run.result()
        assert ("max_tokens of 5" in state.error, state.usage) == (True, ds.Usage(4, 2))
        await run.resume()
        assert (await run.result()).output == "done"
    assert effects == ["a", "a"]


async def test_messages_come_after_the_rounds_results_in_order(store):
    gate, effects, model = Gate(), Effects(), ScriptedModel([call("a"), "done"])
    agent = ds.Agent("x", model=model, tools=[effects.tool("a", gate=gate)])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(agent, "Go.", id="r")
        await gate.reached
        await run.send("One.")
        pausing = run.pause()
        gate.open()
        await pausing
    async with ds.Runtime(store, programs=[agent]) as runtime:
        await runtime.get("r").resume("Two.")
        state = await runtime.get("r").result()
    assert said(model.requests[1])[2:] == [("tool", "a"), ("user", "One."), ("user", "Two.")]
    assert state.messages[:-1] == list(model.requests[1].messages)


@pytest.mark.parametrize("pause", [False, True])
async def test_a_message_during_the_last_reply_gets_another_round(pause):
    gate = Gate()
    model = ScriptedModel([["Fir", gate, "st."], "Second."])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model), "Go.")
        await gate.reached
        stopped = run.pause() if pause else run.send("More.")
        await run.state()
        gate.open()
        await stopped
        if pause:
            await run.resume("More.")
        assert (await run.result()).output == "Second."
    assert said(model.requests[1]) == [("user", "Go."), ("assistant", "First."), ("user", "More.")]


class Person(pydantic.BaseModel):
    name: str
    age: int = pydantic.Field(ge=0)


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        (Person, '```json\n{"name": "Ada", "age": 36}\n```', Person(name="Ada", age=36)),
        (list[Point], '[{"x": 1}]', [Point(1)]),
        (Literal["yes", "no"], "yes", "yes"),
        (int, " 3\n", 3),
        (str, '"quoted"', '"quoted"'),
    ],
)
def test_output_comes_as_its_type(output, text, value):
    model = ScriptedModel([text])
    assert ds.Agent("x", model=model, output=output).execute("Go.").output == value
    assert (model.requests[0].output_schema is None) == (output is str)


async def test_output_that_does_not_fit_is_corrected_twice_and_again_after_a_resume():
    model = ScriptedModel(['{"name": "Ada", "age": -1}', "Sorry.", "{}", '{"name": "Ada", "age": 36}'])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, output=Person), "Go.")
        assert "name: Field required" in (await run.result()).error
        assert "age: Input should be greater" in model.requests[1].messages[-1].text
        await run.resume("She is 36.")
        assert (await run.result()).output.age == 36
    assert said(model.requests[3])[-1] == ("user", "She is 36.")


async def test_a_message_on_resume_after_a_correction_does_not_split_a_later_round():
    effects, model = Effects(), ScriptedModel(["many", call("a"), "3"])
    agent = ds.Agent("x", model=model, output=int, tools=[effects.tool("a")])
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Go.", breakpoints=["before_tool"])
        await run.until("suspended")
        await run.pause()
        await run.edit(breakpoints=[])
        await run.resume("Hurry.")
        assert (await run.result()).output == 3
    assert said(model.requests[2])[-3:] == [("assistant", ""), ("tool", "a"), ("user", "Hurry.")]


async def test_an_instructions_function_runs_once_with_the_deps_which_are_never_stored():
    seen = []

    def instructions():
        seen.append(ds.context().deps["secret"])
        return f"Serve {ds.context().metadata['user']}."

    model = ScriptedModel([call("a"), "done"])
    agent = ds.Agent("x", model=model, instructions=instructions, tools=[Effects().tool("a", approval=True)])
    async with ds.Runtime(deps={"secret": "hunter2"}) as runtime:
        run = runtime.start(agent, "Go.", metadata={"user": "Ada"})
        await run.result()
        await run.answer(True)
        state = await run.result()
    assert ([request.instructions for request in model.requests], seen) == (["Serve Ada."] * 2, ["hunter2"])
    assert "hunter2" not in str(state.snapshot().to_json())


async def test_images_reach_the_model_from_the_input_a_tool_and_a_message(store):
    @ds.tool(approval=True)
    def look() -> list[str | ds.Image]:
        return ["A chart.", PICTURE]

    model = ScriptedModel([call("look"), "done"])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[look]), ["What is this?", PICTURE])
        await run.result()
        await run.send(PICTURE)
        await run.answer(True)
        await run.result()
    first, _, results, last = model.requests[1].messages
    assert (first.parts, last.parts) == ((ds.Text("What is this?"), PICTURE), (PICTURE,))
    assert (results.text, results.parts[0].images) == ("A chart.", (PICTURE,))


@pytest.mark.parametrize(
    ("result", "kept"),
    [("a\x00b\\u0000", "a\x00b\\u0000"), ("a\ud800", "a\ufffd"), ("x" * 10_000_000, "x" * 10_000_000)],
    ids=["nul", "surrogate", "10MB"],
)
async def test_an_awkward_result_survives_a_resume(store, result, kept):
    def read() -> str:
        return result

    model = ScriptedModel([call("read"), ds.ModelError("Down."), "done"])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[read]), "Go.")
        await run.result()
        await run.resume()
        assert (await run.result()).output == "done"
    assert model.requests[2].messages[-1].text == kept


def test_models_swaps_by_name_at_any_depth_and_a_name_wins_over_the_star():
    inner = ds.Agent("inner", model="openai:small")
    outer = ds.Agent("outer", model="openai:large", tools=[inner])
    small, rest = ScriptedModel(["Found."]), ScriptedModel([call("inner", input="Find."), "done"])
    assert outer.execute("Go.", models={"openai:small": small, "*": rest}).output == "done"
    assert (said(small.requests[0]), said(rest.requests[1])[-1]) == ([("user", "Find.")], ("tool", "Found."))


async def test_an_agent_may_gain_instructions_tools_and_a_context_limit_and_an_event_says_so(store):
    effects, model = Effects(), ScriptedModel([call("a"), ds.ModelError("Down."), call("b"), "done"])
    a, b = effects.tool("a"), effects.tool("b")
    async with ds.Runtime(store) as runtime:
        await runtime.start(ds.Agent("x", model=model, tools=[a]), "Go.", id="r", session="s").result()
    later = ds.Agent("x", model=model, tools=[a, b], instructions=lambda: "Be brief.", max_context_tokens=1000)
    async with ds.Runtime(store, programs=[later]) as runtime:
        await runtime.get("r").resume()
        changes = [event.data async for event in runtime.get("r").events() if event.type == "context_changed"]
    assert (changes, effects) == ([{"changed": ["instructions", "tools"]}], ["a", "b"])
    assert model.requests[-1].instructions == "Be brief."


async def test_a_call_in_doubt_is_still_asked_about_once_its_tool_has_gone(store):
    gate, model = Gate(), ScriptedModel([call("pay"), "done"])
    async with ds.Runtime(store) as runtime:
        runtime.start(ds.Agent("x", model=model, tools=[Effects().tool("pay", gate=gate)]), "Go.", id="r")
        await gate.reached
        await crash(runtime)
    async with ds.Runtime(store, programs=[ds.Agent("x", model=model)]) as runtime:
        run = runtime.get("r")
        await run.until("orphaned")
        await run.resume()
        assert [question.kind for question in (await run.result()).questions] == ["in_doubt"]
        await run.answer({"result": "paid"})
        await run.result()
    assert said(model.requests[1])[-1] == ("tool", "paid")


async def test_a_timeout_is_told_to_the_model_only_for_an_idempotent_tool():
    effects, model = Effects(), ScriptedModel([[call("read"), call("pay")], "done"])
    tools = [
        effects.tool(name, gate=asyncio.Future(), timeout=0.01, idempotent=name == "read") for name in ("read", "pay")
    ]
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=tools), "Go.")
        assert [(each.kind, each.tool) for each in (await run.result()).questions] == [("in_doubt", "pay")]
        await run.answer({"result": "paid"})
        await run.result()
    read, pay = model.requests[1].messages[-1].parts
    assert ("TimeoutError" in read.text, pay.text) == (True, "paid")


@pytest.mark.parametrize(
    ("options", "error", "names"),
    [
        ({"model": 5}, TypeError, "model must be"),
        ({"tools": len}, TypeError, "takes a list"),
        ({"tools": ["search"]}, TypeError, "functions, programs"),
        ({"tools": [lambda: 1, lambda: 2]}, ValueError, "two tools"),
        ({"instructions": lambda *, user: ""}, TypeError, "no arguments"),
        ({"instructions": None}, TypeError, "must be text"),
        ({"max_rounds": 0}, ValueError, "max_rounds"),
        ({"max_context_tokens": 0}, ValueError, "max_context_tokens"),
        ({"output": asyncio.Lock}, TypeError, "cannot be stored"),
    ],
)
def test_a_mistake_in_a_definition_is_named_at_once(options, error, names):
    with pytest.raises(error, match=names):
        ds.Agent("x", **{"model": "local", **options})


@pytest.mark.parametrize("item", [{"text": "Hi."}, ds.Reply("Hi."), ds.Reply(ds.Message("assistant", "Hi.")), None])
async def test_a_model_that_breaks_the_protocol_is_told_what_to_yield(item):
    class Own:
        name = "own"

        async def yielding(self, request):
            yield item

        def stream(self, request):
            return self.yielding(request) if item else ["Hi."]

    assert "Make it an async generator" in (await ds.Agent("x", model=Own()).execute_async("Go.")).error


def test_an_image_is_not_made_of_a_files_name():
    with pytest.raises(TypeError, match="read_bytes"):
        ds.Image("cat.png", "image/png")
