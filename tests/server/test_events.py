import asyncio
import itertools
import json
from contextlib import ExitStack

import dalsegno as ds
from dalsegno.server import feeds
from dalsegno.testing import Gate, ScriptedModel
from tests.server.hosting import server_sent
from tests.server.programs import double, doubling, gated, publishing


def read(api, run, **headers):
    with api.stream("GET", f"/runs/{run.id}/events", headers=headers) as response:
        return list(server_sent(response))


def stored(run):
    return [(event.seq, event.to_dict()) for event in run.events()]


def test_a_stream_has_the_run_s_events_and_ends_where_they_do(host):
    api = host(publishing)
    run = api.runtime.start(publishing)
    asked = read(api, run)
    assert asked == stored(run)
    assert asked[-1][1]["data"]["status"] == "waiting"
    run.answer(True).wait()
    assert asked + read(api, run, **{"Last-Event-ID": str(asked[-1][0])}) == stored(run)


def test_a_reader_rejoins_after_any_event_with_no_gap_or_repeat(host):
    api = host(doubling)
    run = api.runtime.start(doubling, 1)
    whole = read(api, run)
    for had in range(len(whole) + 1):
        assert read(api, run, **{"Last-Event-ID": str(had)}) == whole[had:]


def test_live_text_has_no_id_and_a_reader_that_leaves_does_not_stop_the_run(host):
    talker = ds.Agent("talker", model=ScriptedModel([["One\n\ndata: two\u2028", gate := Gate(), " three"]]))
    api = host(talker)
    run = api.runtime.start(talker, "Count.")
    with api.stream("GET", f"/runs/{run.id}/events") as response:
        event_id, chunk = next(each for each in server_sent(response) if each[1]["type"] == "text")
    assert (event_id, chunk["data"]["text"]) == (None, "One\n\ndata: two\u2028")

    with api.stream("GET", f"/runs/{run.id}/events", headers={"Last-Event-ID": str(chunk["seq"])}) as response:
        gate.open()
        said = chunk["data"]["text"]
        for _, event in server_sent(response):
            if event["type"] == "text":
                said = said[: event["data"]["offset"]] + event["data"]["text"]
    assert said == run.result().wait().output == "One\n\ndata: two\u2028 three"


def test_readers_who_join_at_different_places_each_get_all_of_a_long_run(host):
    gates = [Gate(), Gate(), Gate()]

    @ds.step
    async def hold(number: int) -> None:
        await gates[number]

    @ds.flow
    async def long() -> None:
        for number in range(len(gates)):
            await hold(number)
            for step in range(200):
                await double(step)

    api = host(long)
    run = api.runtime.start(long)
    with ExitStack() as stack:
        readers = []
        for gate in gates:
            gate.reached.wait()
            for after in (0, 0, 1, 3):
                response = stack.enter_context(api.stream("GET", f"/runs/{run.id}/events", params={"after": after}))
                readers.append((after, server_sent(response)))
            gate.open()
        whole = stored(run)
        assert len(whole) > 1200
        for after, reader in readers:
            assert list(reader) == whole[after:]


def test_a_quiet_stream_gets_heartbeats(host, monkeypatch):
    monkeypatch.setattr(feeds, "HEARTBEAT_SECONDS", 0.01)
    api = host(held := gated(Gate()))
    with api.stream("GET", f"/runs/{api.runtime.start(held).id}/events") as response:
        comments = (line for line in response.iter_lines() if line.startswith(":"))
        assert len(list(itertools.islice(comments, 2))) == 2


async def test_many_readers_share_one_reading_and_leave_nothing_behind():
    held, shared = gated(gate := Gate()), feeds.Feeds()
    async with ds.Runtime() as runtime:
        run = runtime.start(held)
        await gate.reached
        before = asyncio.all_tasks()
        readers = [shared.follow(run, 0) for _ in range(50)]
        firsts = await asyncio.gather(*map(anext, readers))
        assert {json.loads(first.split(b"\n")[1].removeprefix(b"data: "))["type"] for first in firsts} == {
            "run_created"
        }
        (reading,) = asyncio.all_tasks() - before
        for reader in readers:
            await reader.aclose()
        await asyncio.wait([reading])
        gate.open()
        assert (await run.result()).status == "finished"
