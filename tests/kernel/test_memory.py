import asyncio
import datetime

import pytest

import dalsegno as ds
from dalsegno.testing import Gate
from tests.support.effects import in_a_row


def together(*steps, merge=None):
    @ds.step
    async def read():
        return dict(ds.context().memory)

    @ds.flow(merge=merge)
    async def job():
        await asyncio.gather(*(step() for step in steps), return_exceptions=True)
        return await read()

    return job


def appended(base, earlier, later):
    return earlier + later[len(base) :]


@ds.step
async def add(word="x"):
    ds.context().memory["words"].append(word)


async def test_a_failed_steps_nested_write_is_seen_by_nobody(store):
    written = Gate()

    @ds.step
    async def spoil():
        ds.context().memory["cart"]["items"].append("ghost")
        written.open()
        await asyncio.sleep(0)
        raise ValueError("no")

    @ds.step
    async def sibling():
        await written
        return ds.context().memory["cart"]

    memory = {"cart": {"items": []}}
    state = await together(spoil, sibling).execute_async(memory=memory, store=store)
    assert state.output == state.memory == memory == {"cart": {"items": []}}
    assert state.steps[1].output == {"items": []}


async def test_a_write_and_a_deletion_stay_beside_a_sibling_that_only_reads():
    @ds.step
    def write():
        ds.context().memory["a"] = True
        del ds.context().memory["b"]

    @ds.step
    async def only_read():
        return dict(ds.context().memory)

    state = await together(write, only_read).execute_async(memory={"a": 1, "b": [2]})
    assert state.output == state.memory == {"a": True}
    assert state.steps[1].output == {"a": 1, "b": [2]}


@pytest.mark.parametrize("value", [{1}, datetime.date(2030, 1, 1), {1: "a"}, (1,), float("nan")])
@pytest.mark.parametrize("nested", [False, True])
def test_a_value_that_json_would_change_is_refused_by_its_key(value, nested):
    @ds.step
    async def write():
        if nested:
            ds.context().memory["box"].append(value)
        else:
            ds.context().memory["box"] = value

    state = in_a_row(write).execute(memory={"box": []})
    assert ("TypeError" in state.error, "['box']" in state.error, state.memory) == (True, True, {"box": []})
    with pytest.raises(TypeError, match="box"):
        in_a_row(write).execute(memory={"box": value})


async def test_a_conflict_names_both_steps_and_a_merge_settles_it_without_a_rerun(store):
    steps = [lambda: add("a"), lambda: add("b")]
    state = await together(*steps).execute_async(store=store, id="j", memory={"words": []})
    assert state.error.startswith("MemoryConflict: Step add and step add#2 both wrote memory['words']")
    async with ds.Runtime(store, programs=[together(*steps, merge={"words": appended})]) as runtime:
        await runtime.get("j").resume()
        state = await runtime.get("j").result()
        starts = [event async for event in runtime.get("j").events() if event.type == "step_started"]
    assert state.output == state.memory == {"words": ["a", "b"]}
    assert [event.step for event in starts] == ["add", "add#2", "read"]


async def test_an_edit_settles_a_conflict():
    async with ds.Runtime() as runtime:
        run = runtime.start(together(add, add), memory={"words": []})
        await run.result()
        run.edit(memory={"words": ["mine"]})
        run.resume()
        assert (await run.result()).output == {"words": ["mine"]}


def test_uneven_branches_merge_each_write_once():
    async def branch(name, length):
        for number in range(length):
            await add(f"{name}{number}")

    job = together(*(lambda n=n: branch("abcd"[n], n + 1) for n in range(4)), merge={"words": appended})
    state = job.execute(memory={"words": []})
    assert sorted(state.output["words"]) == [f"{'abcd'[n]}{number}" for n in range(4) for number in range(n + 1)]
    assert state.memory == state.output
