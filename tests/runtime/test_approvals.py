import itertools

import pydantic
import pytest

import dalsegno as ds
from dalsegno.testing import ScriptedModel
from tests.support.effects import Effects

call = ScriptedModel.call


def mailer(*calls, replies=("done",)):
    sent = []

    @ds.tool(approval=lambda to: to != "me")
    async def mail(to: str, copies: int = 1) -> str:
        sent.append(to)
        return f"sent to {to}"

    model = ScriptedModel([list(calls), *replies])
    return ds.Agent("mailer", model=model, tools=[mail]), model, sent


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
async def test_each_of_three_gated_calls_gets_its_own_answer(order):
    agent, model, sent = mailer(*(call("mail", to=to) for to in "abc"))
    answers = {"a": True, "b": {"approve": False, "reason": "Not b."}, "c": {"approve": True, "arguments": {"to": "d"}}}
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Write.")
        ids = {question.arguments["to"]: question.id for question in (await run.result()).questions}
        with pytest.raises(ds.InvalidState, match="several"):
            await run.answer(True)
        for to in order:
            await run.answer(answers[to], question=ids[to])
        await run.result()
    a, b, c = model.requests[1].messages[-1].parts
    assert sorted(sent) == ["a", "d"]
    assert (a.text, b.is_error, "Not b." in b.text) == ("sent to a", True, True)
    assert c.text == '(A person changed the arguments to {"to":"d"}.)\nsent to d'
    assert model.requests[1].messages[1].tool_calls[2].arguments == '{"to": "c"}'


@pytest.mark.parametrize(
    "calls", list(itertools.permutations([call("mail", to="boss"), call("mail", to="me"), call("nope")]))
)
async def test_a_gated_call_never_runs_unapproved_and_a_message_is_no_consent(calls):
    agent, _, sent = mailer(*calls)
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Write.")
        await run.result()
        await run.resume("Yes, I approve.")
        (question,) = (await run.result()).questions
    assert (question.kind, question.tool, question.arguments, sent) == ("approval", "mail", {"to": "boss"}, ["me"])


async def test_a_gated_tool_three_agents_deep_is_approved_from_another_runtime(store):
    agent, model, sent = mailer(call("mail", to="boss"))
    models = [model]
    for name in ("middle", "top"):
        models.append(ScriptedModel([call(agent.name, input="Go."), "done"]))
        agent = ds.Agent(name, model=models[-1], tools=[agent])
    (question,) = (await agent.execute_async("Go.", store=store, id="deep")).questions
    assert question.step == "middle/mailer/mail"
    async with ds.Runtime(store, programs=[agent]) as runtime:
        (asking,) = await runtime.runs(asking=True)
        run = runtime.get(asking.id)
        await run.answer(True, by="desk")
        assert (await run.result()).output == "done"
        assert [event.data["by"] async for event in run.events() if event.type == "question_answered"] == ["desk"]
        assert await runtime.runs(asking=True) == []
    assert (sent, [len(each.requests) for each in models]) == (["boss"], [2, 2, 2])


async def test_an_approval_sent_again_after_a_provider_fault_finishes_the_run(store):
    agent, _, sent = mailer(call("mail", to="boss"), replies=[ds.ModelError("500"), "done"])
    async with ds.Runtime(store) as runtime:
        run = runtime.start(agent, "Write.")
        await run.result()
        await run.answer(True)
        assert (await run.result()).status == "failed"
        with pytest.raises(ds.InvalidState, match="first wins"):
            await run.answer(False)
        await run.answer({"approve": True})
        assert ((await run.result()).output, sent) == ("done", ["boss"])


@pytest.mark.parametrize(
    "answer", ["yes", 1, None, {"approve": "yes"}, {"approve": True, "arguments": {"copies": "two"}}]
)
async def test_an_answer_that_does_not_fit_leaves_the_question_open(answer):
    agent, _, sent = mailer(call("mail", to="boss"))
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Write.")
        before = await run.result()
        with pytest.raises(ValueError, match="stays open"):
            await run.answer(answer)
        assert (await run.state(), sent) == (before, [])


async def test_an_answer_is_checked_by_the_types_own_rules():
    class Booking(pydantic.BaseModel):
        seats: int

        @pydantic.field_validator("seats")
        @classmethod
        def even(cls, seats):
            assert seats % 2 == 0, "seats come in pairs"
            return seats

    @ds.flow
    async def book():
        return (await ds.ask("How many?", Booking)).seats

    async with ds.Runtime() as runtime:
        run = runtime.start(book)
        await run.result()
        with pytest.raises(ValueError, match="pairs"):
            await run.answer({"seats": 3})
        await run.answer(Booking(seats=4))
        assert (await run.result()).output == 4


async def test_a_fork_from_before_asks_again():
    agent, _, sent = mailer(call("mail", to="boss"))
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Write.")
        await run.result()
        await run.answer(True)
        await run.result()
        fork = await run.fork(before="mail")
        await fork.resume()
        assert ([question.kind for question in (await fork.result()).questions], sent) == (["approval"], ["boss"])


async def test_a_tool_called_by_a_flow_is_gated_too():
    ran = Effects()
    pay = ran.tool("pay", approval=True)

    @ds.flow
    async def order():
        return await pay()

    async with ds.Runtime() as runtime:
        run = runtime.start(order)
        await run.result()
        await run.answer(False)
        assert ("denied" in (await run.result()).error, ran) == (True, [])


def test_an_approval_function_must_name_the_tools_parameters():
    with pytest.raises(TypeError, match="sum"):
        ds.tool(approval=lambda sum: sum > 100)(lambda amount: amount)
