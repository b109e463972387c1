import asyncio

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel
from tests.chain.test_running import chain, nothing
from tests.support.effects import statuses


class Desk:
    """A gated tool that notes how many of its calls run at once."""

    def __init__(self):
        self.paid, self.now, self.most = [], 0, 0
        self.gate = Gate()

        @ds.tool(approval=True)
        async def pay(item: str) -> str:
            self.now += 1
            self.most = max(self.most, self.now)
            await self.gate
            await asyncio.sleep(0)
            self.now -= 1
            self.paid.append(item)
            return item

        @ds.flow
        async def in_flow(item: str) -> str:
            return await pay(item)

        def reply(request):
            last = request.messages[-1]
            return last.text if last.role == "tool" else ScriptedModel.call("pay", item=last.text)

        self.callees = {
            "tool": pay,
            "flow": in_flow,
            "agent": ds.Agent("clerk", model=ScriptedModel(reply), tools=[pay]),
            "chain": chain(ds.ToolStep("inner", pay, arguments={"item": "{{ input }}"}), max_workers=1),
        }

    def chain(self, kind):
        each = ds.ToolStep("each", self.callees[kind], for_each="input")
        return chain(each, ds.ToolStep("other", nothing, when="true"), max_workers=1)


KINDS = pytest.mark.parametrize("kind", ["tool", "flow", "agent", "chain"])


@KINDS
@pytest.mark.parametrize("paused", [False, True])
async def test_a_step_gives_up_its_worker_for_a_question_and_queues_again_after_it(runtime, kind, paused):
    desk = Desk()
    run = runtime.start(desk.chain(kind), [*"xyz"])
    state = await run.result()
    assert [question.arguments["item"] for question in state.questions] == [*"xyz"]
    assert statuses(state)["other"] == "finished"
    if paused:
        await run.pause()
    for question in reversed(state.questions):
        await run.answer(True, question=question.id)
    await run.resume()
    await desk.gate.reached
    desk.gate.open()
    assert (await run.result()).status == "finished"
    assert (sorted(desk.paid), desk.most) == ([*"xyz"], 1)


@KINDS
async def test_questions_that_outnumber_the_workers_stay_open_across_processes(store, kind):
    desk = Desk()
    desk.gate.open()
    questions = (await desk.chain(kind).execute_async([*"xyz"], store=store, id="r")).questions
    while questions:
        async with ds.Runtime(store, programs=[desk.chain(kind)]) as runtime:
            await runtime.get("r").answer(True, question=questions.pop().id)
            assert (await runtime.get("r").result()).questions == questions
    assert desk.paid == [*"zyx"]


async def test_a_program_keeps_its_worker_while_any_of_its_steps_can_run(runtime):
    @ds.step
    async def slow(gate: str) -> None:
        await gates[gate]

    @ds.flow
    async def busy():
        message = asyncio.ensure_future(ds.receive())
        await slow("a")
        await slow("b")
        return await message

    gates = {"a": Gate(), "b": Gate()}
    run = runtime.start(chain(ds.ToolStep("busy", busy), ds.ToolStep("other", nothing), max_workers=1))
    for gate in gates.values():
        await gate.reached
        assert statuses(await run.state())["other"] == "pending"
        gate.open()
    assert statuses(await run.result())["other"] == "finished"
    await run.send("hi")
    assert (await run.result()).output["busy"] == "hi"


async def test_programs_that_failed_and_were_resumed_keep_their_questions(runtime):
    broken = {"x", "y"}

    @ds.step
    async def prepare(item: str) -> None:
        if item in broken:
            raise ValueError(item)

    @ds.flow
    async def review(item: str) -> bool:
        await prepare(item)
        return await ds.ask(item, bool)

    run = runtime.start(chain(ds.ToolStep("each", review, for_each="input"), max_workers=1), [*"xy"])
    assert (await run.result()).status == "failed"
    broken.clear()
    await run.resume()
    for question in reversed((await run.result()).questions):
        await run.answer(question.prompt == "x", question=question.id)
        await run.result()
    assert (await run.result()).output == {"each": [True, False]}
