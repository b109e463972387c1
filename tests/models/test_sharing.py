"""One model object under many calls, threads and event loops."""

import asyncio
import resource
import threading

import pytest

from dalsegno.models import limits
from dalsegno.models.limits import Limits, Slots
from dalsegno.models.providers import Endpoint
from tests.models.talk import ask, user
from tests.support.strict import Hold, Say


def in_another_loop(model, text):
    async def call():
        try:
            return await ask(model, user(text))
        finally:
            await model.aclose()

    return asyncio.create_task(asyncio.to_thread(asyncio.run, call()))


async def test_max_concurrent_holds_across_loops(strict_chat, monkeypatch):
    hold, queued, loop = Hold(), asyncio.Event(), asyncio.get_running_loop()
    wrap_future = asyncio.wrap_future
    strict_chat.script(Say(hold, "one"), "two")
    model = strict_chat.model(max_concurrent=1)
    first = in_another_loop(model, "first")
    await hold.reached

    monkeypatch.setattr(
        asyncio, "wrap_future", lambda turn: loop.call_soon_threadsafe(queued.set) and wrap_future(turn)
    )
    second = in_another_loop(model, "second")
    await queued.wait()
    assert len(strict_chat.requests) == 1
    hold.open()
    assert [(await first).text, (await second).text] == ["one", "two"]


@pytest.mark.parametrize("granted_first", [False, True])
async def test_a_cancelled_waiter_loses_no_slot(granted_first):
    slots = Slots(1)
    async with slots:
        cancelled, patient = (asyncio.create_task(slots.__aenter__()) for _ in range(2))
        await asyncio.sleep(0)
        if not granted_first:
            cancelled.cancel()
            await asyncio.wait([cancelled])
    cancelled.cancel()
    await patient
    assert cancelled.cancelled()


async def test_per_minute_bounds_the_starts_in_any_minute(monkeypatch):
    now, starts = 0, []

    async def sleep(seconds):
        nonlocal now
        now += max(seconds, 0)

    monkeypatch.setattr(limits, "monotonic", lambda: now)
    monkeypatch.setattr(asyncio, "sleep", sleep)
    two = Limits(per_minute=2)
    for idle in 0, 10, 0, 0, 0, 200:
        now += idle
        async with two.call():
            starts.append(now)
    assert starts == [0, 10, 60, 70, 120, 320]


async def test_closing_drops_the_connection_and_the_model_works_again(strict):
    strict.script("one", "two")
    model = strict.model()
    await ask(model)
    await model.aclose()
    await strict.disconnected
    assert (await ask(model)).text == "two"


async def test_closing_lets_another_runtimes_stream_finish(strict):
    hold = Hold()
    strict.script(Say("one ", hold, "two"))
    model = strict.model()
    call = asyncio.create_task(ask(model))
    await hold.reached
    await model.aclose()
    hold.open()
    assert (await call).text == "one two"
    await strict.disconnected


async def test_the_sdk_loads_off_the_loop(strict_chat, monkeypatch):
    threads, connect = [], Endpoint.connect
    monkeypatch.setattr(Endpoint, "connect", lambda *given: threads.append(threading.get_ident()) or connect(*given))
    strict_chat.respond = "Hello."
    model = strict_chat.model()
    await asyncio.gather(ask(model), ask(model))
    assert len(threads) == 1
    assert threads != [threading.get_ident()]


async def test_more_than_a_thousand_streams_are_open_at_once(strict_chat):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    holds = [Hold() for _ in range(1010)]
    strict_chat.script(*(Say(hold, "Hello.") for hold in holds))
    model = strict_chat.model()
    calls = asyncio.gather(*(ask(model) for _ in holds))
    await holds[-1].reached
    for hold in holds:
        hold.open()
    assert {message.text for message in await calls} == {"Hello."}
