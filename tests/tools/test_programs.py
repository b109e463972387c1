import pydantic
import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel
from tests.support.effects import Effects

call = ScriptedModel.call


class Order(pydantic.BaseModel):
    item: str
    count: int


def results(request):
    return [part.text for part in request.messages[-1].parts]


def test_flows_chains_and_agents_are_tools():
    @ds.flow
    async def price(order: Order) -> int:
        """Price an order."""
        return 3 * order.count

    chain = ds.Chain("shout", steps=[ds.ToolStep("loud", lambda input: input.upper())])
    helper = ds.Agent("helper", model=(inner := ScriptedModel(["1", "2"])), output=int, description="Counts.")
    calls = [call("price", order={"item": "tea", "count": 2}), call("shout", input="hi"), call("helper", input="a")]
    mistaken = [call("helper", input="b"), call("price", order={}), call("helper", text="c")]
    model = ScriptedModel([calls, mistaken, "done"])
    ds.Agent("x", model=model, tools=[price, chain, helper]).execute("Go.")
    assert [spec.description for spec in model.requests[0].tools] == ["Price an order.", "", "Counts."]
    assert results(model.requests[1]) == ["6", '{"loud":"HI"}', "1"]
    second, misfit, misnamed = results(model.requests[2])
    assert (second, "item: Field required" in misfit, "one argument, input" in misnamed) == ("2", True, True)
    assert [message.text for message in inner.requests[1].messages] == ["b"]


async def test_a_pause_stops_a_sub_agent_after_its_first_round_and_a_message_goes_to_the_outer_one():
    effects, gate, inner = Effects(), Gate(), ScriptedModel([call("a")] * 4 + ["Found."])
    helper = ds.Agent("helper", model=inner, tools=[effects.tool("a", gate=gate)])
    model = ScriptedModel([call("helper", input="Find."), "done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[helper]), "Go.")
        await gate.reached
        pausing = run.pause()
        gate.open()
        assert ((await pausing).status, len(inner.requests), len(effects)) == ("paused", 1, 1)
        await run.resume("Hurry.")
        await run.result()
    assert (len(effects), "Hurry." in str(inner.requests)) == (4, False)
    assert [message.text for message in model.requests[1].messages[-2:]] == ["Found.", "Hurry."]


@pytest.mark.parametrize(("replies", "cause"), [([ds.ModelError("Down.")], "Down."), ([], "max_rounds")])
async def test_a_sub_agent_that_cannot_go_on_fails_the_run_and_is_not_started_anew(replies, cause):
    effects, inner = Effects(), ScriptedModel([call("pay"), *replies, "Paid."])
    helper = ds.Agent("helper", model=inner, tools=[effects.tool("pay")], max_rounds=5 if replies else 1)
    model = ScriptedModel([[call("helper", input="Pay."), call("note")], "done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[helper, effects.tool("note")]), "Go.")
        assert cause in (await run.result()).error
        await run.resume()
        assert (await run.result()).output == "done"
    assert (sorted(effects), results(model.requests[1])) == (["note", "pay"], ["Paid.", "note"])


def test_a_mistake_in_a_sub_agents_definition_is_not_left_to_the_model():
    helper = ds.Agent("helper", model=ScriptedModel([]), instructions=lambda: 5)
    state = ds.Agent("x", model=ScriptedModel([call("helper", input="Go."), "done"]), tools=[helper]).execute("Go.")
    assert "helper/instructions does not fit" in state.error


async def test_an_effect_in_doubt_inside_a_flow_is_put_to_a_person_and_not_to_the_model():
    pay = Effects().step("pay", gate=Gate(), timeout=0.01)

    @ds.flow
    async def checkout():
        return await pay()

    model = ScriptedModel([call("checkout"), "done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[checkout]), "Go.")
        assert "may or may not" in (await run.result()).error
        await run.resume()
        assert [question.kind for question in (await run.result()).questions] == ["in_doubt"]
        await run.answer({"result": "paid"})
        await run.result()
    assert results(model.requests[1]) == ["paid"]


async def test_a_flows_error_goes_to_the_model_and_stays_there_once_the_flow_is_mended():
    broken = [True]

    @ds.flow
    async def look():
        if broken:
            raise KeyError("shelf")
        return "mended"

    model = ScriptedModel([call("look"), call("pay"), "done"])
    async with ds.Runtime() as runtime:
        run = runtime.start(ds.Agent("x", model=model, tools=[look, Effects().tool("pay", approval=True)]), "Go.")
        await run.result()
        broken.clear()
        await run.answer(True)
        await run.result()
    assert [message.text for message in model.requests[2].messages[2::2]] == ["KeyError: 'shelf'", "pay"]
