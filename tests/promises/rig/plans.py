"""Generated programs. A plan is a tree in JSON, one flow carries out any plan, and `expected` gives its output."""

import asyncio
import itertools

import dalsegno as ds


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


@ds.flow
async def planned(plan):
    return await perform(*plan)


async def perform(kind, label, seconds, children):
    match kind:
        case "effect" | "lookup" | "flaky":
            return [await {"effect": effect, "lookup": lookup, "flaky": flaky}[kind](label, seconds)]
        case "broken":  # fails the run once
            return [await effect(label, seconds, 1)]
        case "handled":
            try:
                return [await effect(label, seconds, 1_000)]
            except LookupError:
                return [await effect(f"{label}-instead")]
        case "sleep":
            return await asyncio.sleep(seconds, [])
        case "ask":
            return [await ds.ask(label, str)]
        case "receive":
            return [{"message": await ds.receive()}]
        case "nest":
            return await planned(children[0])
        case "sequence":
            return _joined([await perform(*child) for child in children])
        case "gather":
            return _joined(await asyncio.gather(*(perform(*child) for child in children)))
        case "group":
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(perform(*child)) for child in children]
            return _joined(task.result() for task in tasks)
        case "race":
            tasks = [asyncio.create_task(perform(*child)) for child in children]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                winner = next(index for index, task in enumerate(tasks) if task.done())
            finally:
                for task in tasks:
                    task.cancel()
            output = tasks[winner].result()
            await announce(label, winner)
            return output
        case "timeout":
            try:
                async with asyncio.timeout(seconds):
                    output, in_time = await perform(*children[0]), 0
            except TimeoutError:
                output, in_time = [], 1
            await announce(label, in_time)
            return output
    raise ValueError(kind)


def expected(plan, choices):
    """The output, given what was announced for each race and timeout, with None for each message."""
    kind, label, _, children = plan
    if kind in ("race", "timeout"):
        children = children[choices[label] : choices[label] + 1]
    if kind in _LEAVES:
        return {"sleep": [], "receive": [None], "handled": [f"{label}-instead"]}.get(kind, [label])
    return _joined(expected(child, choices) for child in children)


_LEAVES = ("effect", "effect", "effect", "lookup", "flaky", "handled", "sleep", "ask", "broken", "receive")
_BRANCHES = ("sequence", "sequence", "gather", "group", "nest", "race", "timeout")


def generate(random):
    labels = (f"n{number}" for number in itertools.count())

    def node(depth, racing):
        label, seconds = next(labels), random.choices((0, 0.01, 0.3, 1.2, 6), (10, 10, 5, 3, 1))[0]
        if depth == 3 or (depth and random.random() < 0.6):
            # A loser of a race may drop a message or a failure, and the model doesn't follow those.
            return [random.choice(_LEAVES[:-2] if racing else _LEAVES), label, seconds, []]
        kind = random.choice(_BRANCHES)
        count = 1 if kind in ("nest", "timeout") else random.randint(2, 3)
        return [kind, label, seconds, [node(depth + 1, racing or kind in ("race", "timeout")) for _ in range(count)]]

    return node(0, False)


def _joined(lists):
    return [item for each in lists for item in each]
