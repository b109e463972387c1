import asyncio
import cProfile
import threading

import pytest

import dalsegno as ds
from tests.chain.test_running import chain


def read():
    return dict(ds.context().memory)


def write(**values):
    return lambda: ds.context().memory.update(values)


def append(item):
    ds.context().memory["list"].append(item)


def extend(base, earlier, later):
    return earlier + later[len(base) :]


def test_a_step_sees_its_ancestors_writes_and_no_others():
    state = chain(
        ds.ToolStep("stranger", write(stranger=1)),
        ds.ToolStep("grandparent", chain(ds.ToolStep("inner", write(old=1)))),
        ds.ToolStep("parent", write(new=1), dependencies="grandparent"),
        ds.ToolStep("child", read, dependencies="parent"),
        ds.ToolStep("items", read, dependencies="parent", for_each="[1]"),
        ds.ToolStep("nested", chain(ds.ToolStep("inner", read)), dependencies="parent"),
        max_workers=1,
    ).execute(memory={"first": 1})
    seen = {"first": 1, "old": 1, "new": 1}
    assert [state.output[name] for name in ("child", "items", "nested")] == [seen, [seen], {"inner": seen}]
    assert state.memory == seen | {"stranger": 1}


def test_nobody_sees_what_a_failed_step_appended():
    def spoil():
        ds.context().memory["deep"]["list"].append(1)
        raise OSError

    memory = {"deep": {"list": []}}
    state = chain(
        ds.ToolStep("a", spoil), ds.ToolStep("b", read), ds.ToolStep("c", read, dependencies="a", join="settled")
    ).execute(memory=memory)
    assert state.output["b"] == state.output["c"] == state.memory == memory == {"deep": {"list": []}}


def test_a_write_and_a_deletion_outlast_a_sibling_that_only_reads():
    def change():
        ds.context().memory["kept"] = 2
        del ds.context().memory["gone"]

    steps = ds.ToolStep("a", change), ds.ToolStep("b", read), ds.ToolStep("c", read, dependencies=["a", "b"])
    state = chain(*steps, max_workers=1).execute(memory={"kept": 1, "gone": 1})
    assert (state.output["b"], state.output["c"]) == ({"kept": 1, "gone": 1}, {"kept": 2})


def test_a_conflict_names_both_steps_and_a_merge_mends_it_without_repeating_one():
    steps = [ds.ToolStep(name, append, arguments={"item": name}) for name in "ab"]
    steps.append(ds.ToolStep("c", read, dependencies=["a", "b"]))
    failed = chain(*steps, max_workers=1).execute(memory={"list": []})
    assert "MemoryConflict: Step a and step b both wrote memory['list']" in failed.error
    state = chain(*steps, merge={"list": extend}).execute(resume_from=failed.snapshot())
    assert state.output["c"] == {"list": ["a", "b"]}


def test_items_do_not_see_each_other_even_in_turn():
    step = ds.ToolStep("a", append, for_each="input")
    assert "MemoryConflict" in chain(step, max_workers=1).execute([1, 2], memory={"list": []}).error
    state = chain(step, max_workers=1, merge={"list": extend}).execute([1, 2, 3], memory={"list": [0]})
    assert state.memory == {"list": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("tool", "words"),
    [(write(tags={1}), ["memory", "tags", "set"]), (lambda: {"guard": threading.Lock()}, ["step b", "guard", "lock"])],
)
def test_what_cannot_be_stored_is_named_and_earlier_progress_survives(tool, words):
    state = chain(ds.ToolStep("a", write(n=1)), ds.ToolStep("b", tool, dependencies="a")).execute()
    assert all(word in state.error for word in words)
    assert state.memory == {"n": 1}


async def test_odd_and_large_results_survive_a_resume(store):
    text = "\0 \\u0000 " + "x" * 10_000_000
    program = chain(
        ds.ToolStep("a", lambda: text + "\ud800", title="\ud800"),
        ds.HumanStep("ok", prompt="?", dependencies="a"),
        ds.ToolStep("b", lambda text: text == "<" + stored, arguments={"text": "<{{ a }}"}, dependencies="ok"),
    )
    stored = text + "\ufffd"
    await program.execute_async(store=store, id="r")
    async with ds.Runtime(store, programs=[program]) as runtime:
        await runtime.get("r").answer("yes")
        assert (await runtime.get("r").result()).output["b"] is True


@pytest.mark.parametrize("as_items", [False, True])
def test_a_step_does_not_pay_for_the_writes_of_its_siblings(as_items):
    async def count():
        ds.context().memory["n"] += 1

    def calls_made(width):
        steps = [ds.ToolStep(f"s{number}", count) for number in range(width)]
        steps = [ds.ToolStep("each", count, for_each="input")] if as_items else steps
        program = ds.Chain("c", steps=steps, max_workers=2, merge={"n": lambda base, one, other: one + other - base})
        with cProfile.Profile() as profile:
            assert asyncio.run(program.execute_async([*range(width)], memory={"n": 0})).memory == {"n": width}
        return sum(entry.callcount for entry in profile.getstats())

    calls_made(1)  # for the imports
    assert calls_made(400) < 11 * calls_made(40)
