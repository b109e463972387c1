"""Steps, tools and a scripted model that report to the world."""

import asyncio

import dalsegno as ds
from dalsegno.testing import ScriptedModel

MOMENT = 0.002


def valid_history(messages):
    """Whether every tool call is followed at once by exactly one result, and nothing else has any."""
    owed = []
    for message in messages:
        if [part.call_id for part in message.parts if isinstance(part, ds.ToolResult)] != owed:
            return False
        owed = [call.id for call in message.tool_calls]
    return not owed


def scripted(name, *rounds):
    """A model that makes each round's calls in turn, with its first message for {}, and then repeats the results."""

    def call(tool, arguments, topic):
        return ScriptedModel.call(tool, **{name: value.format(topic) for name, value in arguments.items()})

    def reply(request):
        world, turn = ds.context().deps.world, sum(message.role == "assistant" for message in request.messages)
        with world.body(f"{name}: {request.messages[0].text}: {turn}", idempotent=True):
            world.expect(valid_history(request.messages), f"Promise 6: {name} got {request.messages}.")
        if turn < len(rounds):
            return ["Let me ", "see.", *(call(*each, request.messages[0].text) for each in rounds[turn])]
        results = (part.text for each in request.messages for part in each.parts if isinstance(part, ds.ToolResult))
        return [f"{name} says ", *(f"<{text}>" for text in results)]

    return ScriptedModel(reply, name=name)


@ds.tool
async def write(label: str):
    return await work(label, MOMENT, idempotent=False)


@ds.tool(idempotent=True)
async def read(label: str):
    return await work(label, MOMENT, idempotent=True)


@ds.tool(approval=True)
async def pay(label: str):
    world, run_id = ds.context().deps.world, ds.context().run.id
    answers = [data["value"] for kind, _, _, data in world.journals[run_id] if kind == "question_answered"]
    world.expect(True in answers, f"{label} ran without an approval.")
    return await work(label, MOMENT, idempotent=False)


async def work(label, seconds, *, idempotent, failures=0, value=None):
    """The effect comes midway, so that a step can be cut off on either side of it."""
    context = ds.context()
    process, world = context.deps, context.deps.world
    await process.still_alive()
    with world.body(label, idempotent=idempotent) as which:
        if seconds:
            await asyncio.sleep(seconds / 2)
            await ds.safe_point()
            await process.still_alive()
        if world.raised[which] < failures:
            world.raised[which] += 1
            raise LookupError(label)
        world.effects[which] += not idempotent
        world.values[which] = context.memory[label] = label if value is None else value
        if seconds:
            await asyncio.sleep(seconds / 2)
        return world.values[which]


@ds.step
async def effect(label, seconds=0, failures=0):
    return await work(label, seconds, idempotent=False, failures=failures)


@ds.step(idempotent=True)
async def lookup(label, seconds=0):
    return await work(label, seconds, idempotent=True)


@ds.step(retries=2)
async def flaky(label, seconds=0):
    return await work(label, seconds, idempotent=False, failures=2)


@ds.step
async def announce(label, choice):
    """Commits the world to what timing decided, so a replay that decides otherwise is caught."""
    return await work(label, 0, idempotent=False, value=choice)
