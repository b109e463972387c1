"""Damaged snapshots: sound ones of every kind of program, with values swapped, dropped, repeated and moved."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress

import dalsegno as ds
from dalsegno.stores.memory import MemoryStore
from tests.promises.rig.clock import simulate
from tests.promises.rig.cuts import Cut
from tests.promises.rig.process import Process
from tests.promises.rig.programs import PROGRAMS
from tests.promises.rig.world import World

_ODD = (
    None,
    True,
    0,
    -1,
    2**70,
    1e300,
    0.5,
    "",
    "x",
    "\0",
    "x" * 300,
    "running",
    "os.system",
    [],
    [[]],
    [1],
    {},
    {"": 1},
)


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _places(value[key])


def damaged(text, chance):
    document = json.loads(text)
    records = document["records"]
    del records[chance.randint(1, len(records) + 10) :]
    for _ in range(chance.randint(1, 2)):
        if chance.random() < 0.15 and records:
            records.insert(chance.randint(0, len(records)), json.loads(json.dumps(chance.choice(records))))
            continue
        places = list(_places(document))
        container, key = chance.choice(places)
        if chance.random() < 0.3:
            del container[key]
        else:
            other, its_key = chance.choice(places)
            container[key] = json.loads(json.dumps(chance.choice((*_ODD, *[other[its_key]] * 5))))
    text = json.dumps(document).encode()
    if chance.random() < 0.05:
        place = chance.randrange(len(text))
        text = text[:place] + chance.randbytes(chance.randrange(3)) + text[place + chance.choice((0, 1, len(text))) :]
    return text


async def _use(text):
    """A snapshot is refused with a ValueError, or it can be stored, read and resumed with the product's own errors."""
    try:
        snapshot = ds.Snapshot.from_json(text)
    except ValueError:
        return "refused"
    world = World()
    world.stored = lambda run_id, page: world.journals.setdefault(run_id, [])  # a forged history keeps no promise
    process = await Process(world, MemoryStore(), programs=PROGRAMS.values()).open()
    try:
        run = await process.runtime.restore(snapshot, id="restored")
        json.dumps((await run.state()).to_dict())
        json.dumps([summary.to_dict() for summary in await process.runtime.runs()])
        with suppress(ds.DalsegnoError, TimeoutError):
            async with asyncio.timeout(10):
                await run.fork()
                await run.resume()
                json.dumps((await run.result()).to_dict())
                json.dumps([event.to_dict() async for event in run.events()])
    finally:
        await process.leave()
    return "accepted"


async def _sound(program):
    cut = Cut(MemoryStore(), program, "crash", 8)
    await cut.outcome()
    async with ds.Runtime(cut.store) as runtime:
        return (await runtime.get(cut.id).state()).snapshot().to_json()


def fuzz_snapshots(count, seed=0):
    sound, tally = [simulate(_sound(program)) for program in PROGRAMS.values()], Counter()
    for each in range(seed, seed + count):
        chance = random.Random(each)
        try:
            tally[simulate(_use(damaged(chance.choice(sound), chance)))] += 1
        except Exception as error:
            error.add_note(f"The seed was {each}.")
            raise
    return tally
