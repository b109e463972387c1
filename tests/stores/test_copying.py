from unittest.mock import Mock

import pytest

import dalsegno as ds
from dalsegno.stores import copying, store_at
from dalsegno.stores.copying import copy_runs
from dalsegno.stores.postgres.store import PostgresConnection
from dalsegno.stores.protocol import Commit
from dalsegno.testing import Gate, ScriptedModel, crash
from tests.support.effects import Effects, in_a_row


@pytest.fixture
def source(tmp_path):
    return store_at(tmp_path / "source.db")


async def test_waiting_runs_continue_in_the_new_store(source, store, monkeypatch):
    monkeypatch.setattr(copying, "AT_ONCE", 2)
    effects = Effects()
    charge = effects.step("charge")

    @ds.flow
    async def order():
        return [await charge(), await ds.ask("Ship?", bool)]

    async with ds.Runtime(source) as old:
        states = [await old.start(order, id=name, session="s", metadata={"n": name}).result() for name in "zamby"]
        listed, events = await old.runs(), [event async for event in old.get("m").events(after=2)]
    assert await copy_runs(source, store_at(store)) == 5
    async with ds.Runtime(store, programs=[order]) as new:
        assert await new.runs() == listed
        assert [(await new.get(state.id).state()).snapshot() for state in states] == [s.snapshot() for s in states]
        assert [event async for event in new.get("m").events(after=2)] == events
        await (run := await new.resumable("s")).answer(True)
        assert (run.id, (await run.result()).output, len(effects)) == ("y", ["charge", True], 5)
    assert await copy_runs(source, store_at(store)) == 0


async def test_a_session_keeps_its_conversation(source, postgres_url):
    model = ScriptedModel(["Hello, Ann.", "Ann."])
    agent = ds.Agent("host", model=model)
    await agent.execute_async("I am Ann.", session="s", store=source)
    await copy_runs(source, store_at(postgres_url))
    await agent.execute_async("Who am I?", session="s", store=postgres_url)
    assert [message.text for message in model.requests[-1].messages] == ["I am Ann.", "Hello, Ann.", "Who am I?"]


@pytest.fixture
def interview():
    effects = Effects()
    charge = effects.step("charge")

    @ds.flow
    async def interview():
        return [await ds.ask("Charge?", bool), await charge(), await ds.ask("Ship?", bool)]

    async def answer(store, value, run_id="a"):
        async with ds.Runtime(store, programs=[interview]) as runtime:
            await runtime.get(run_id).answer(value)
            return await runtime.get(run_id).result()

    return interview, answer, effects


async def test_a_second_copy_brings_what_the_source_has_done_since_the_first(source, store, interview):
    flow, answer, effects = interview
    for name in "ab":
        await flow.execute_async(id=name, store=source)
    await copy_runs(source, store_at(store))
    await answer(source, True)
    assert await copy_runs(source, store_at(store)) == 1
    assert ((await answer(store, False)).output, len(effects)) == ([True, "charge", False], 1)
    async with ds.Runtime(store) as new:
        assert [run.id for run in await new.runs()] == ["b", "a"]


async def test_a_run_that_has_gone_on_in_both_stores_is_refused(source, tmp_path, interview):
    (flow, answer, _), destination = interview, store_at(tmp_path / "new.db")
    await flow.execute_async(id="a", store=source)
    await copy_runs(source, destination)
    await answer(source, True)
    await answer(destination, False)
    with pytest.raises(ds.InvalidState, match="a has gone on in both"):
        await copy_runs(source, destination)


@pytest.mark.parametrize("first_copy", ["none", "cut short", "whole"])
async def test_an_orphan_arrives_with_its_text_and_its_commands(source, postgres_url, monkeypatch, first_copy):
    flow = in_a_row(Effects().step("slow", gate=(gate := Gate())))
    async with ds.Runtime(source) as old:
        old.start(flow, id="run")
        await gate.reached
        await crash(old)
    dead, draft = await source.connect(lambda: None), b'["text",1.0,"slow",{"text":"Hi","attempt":1,"offset":0}]'
    claim = await dead.claim("run")
    await dead.commit(Commit(claim.run.header, claim.epoch, drafts=[("slow", 0, draft)]))
    await dead.post("run", b'{"verb":"cancel","ticket":"t"}')
    await dead.close()
    if first_copy == "whole":
        await copy_runs(source, store_at(postgres_url))
    elif first_copy == "cut short":
        with monkeypatch.context() as patch, pytest.raises(OSError, match="cut"):
            patch.setattr(PostgresConnection, "post", Mock(side_effect=OSError("cut")))
            await copy_runs(source, store_at(postgres_url))
    await copy_runs(source, store_at(postgres_url))
    async with ds.Runtime(postgres_url, programs=[flow], worker=True) as new:
        assert (await new.get("run").until("cancelled")).steps[0].partial == "Hi"
        assert [event.type async for event in new.get("run").events()].count("command_handled") == 1


async def test_nothing_is_copied_while_a_run_is_driven_or_its_id_is_taken(source, tmp_path):
    flow, destination = in_a_row(Effects().step("slow", gate=(gate := Gate()))), store_at(tmp_path / "new.db")
    async with ds.Runtime(source) as old:
        await old.start(in_a_row(), id="first").result()
        run = old.start(flow, id="second")
        await gate.reached
        with pytest.raises(ds.InvalidState, match="second is being driven"):
            await copy_runs(source, destination)
        gate.open()
        await run.result()
    async with ds.Runtime(destination) as new:
        await new.start(in_a_row(), id="second").result()
        with pytest.raises(ds.InvalidState, match="different run named second"):
            await copy_runs(source, destination)
        assert [run.id for run in await new.runs()] == ["second"]
