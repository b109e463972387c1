import os
import subprocess
import sys

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel, advance
from tests.support.effects import Effects
from tests.support.strict import Call, Fault, Say, Think

call = ScriptedModel.call


def texts(request):
    return [message.text for message in request.messages]


def echo():
    return ScriptedModel(lambda request: request.messages[-1].text.upper())


async def test_a_session_is_remembered_and_stored_once(store):
    agent = ds.Agent("x", model=(model := echo()))
    for text, session in ("apple", "s"), ("stranger", "other"), ("pear", "s"), ("plum", "s"):
        state = await agent.execute_async(text, session=session, store=store)
    assert texts(model.requests[-1]) == ["apple", "APPLE", "pear", "PEAR", "plum"]
    assert [message.text for message in state.messages] == ["plum", "PLUM"]
    assert "apple" not in str(state.snapshot().to_json()).lower()


def test_a_session_continues_in_another_process(strict_anthropic, tmp_path):
    strict, store = strict_anthropic, tmp_path / "runs.db"
    strict.script(Say(Think("Hm."), "Hello, Ada."), "Ada.")
    ds.Agent("x", model=strict.model()).execute("I am Ada.", session="s", store=store)
    script = (
        "import sys, dalsegno as ds; ds.Agent('x', model=sys.argv[1]).execute('Who?', session='s', store=sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", script, strict.name, store], env=os.environ | strict.env, check=True)
    assert strict.requests[1].turns == [("user", "I am Ada."), ("assistant", "Hello, Ada."), ("user", "Who?")]
    assert strict.requests[1].body["messages"][1]["content"][0]["type"] == "thinking"


async def test_two_runs_at_once_see_nothing_of_each_other_and_the_next_sees_both(store):
    gates = Gate(), Gate()
    model = ScriptedModel([[gates[0], "A"], [gates[1], "B"], "C"])
    agent = ds.Agent("x", model=model)
    async with ds.Runtime(store) as runtime:
        runs = []
        for text, gate in zip("ab", gates, strict=True):
            runs.append(runtime.start(agent, text, session="s"))
            await gate.reached
        for run, gate in reversed(list(zip(runs, gates, strict=True))):
            gate.open()
            await run.result()
        await runtime.start(agent, "c", session="s").result()
    assert list(map(texts, model.requests)) == [["a"], ["b"], ["a", "A", "b", "B", "c"]]


@pytest.mark.parametrize("skew", [0, 3600])
async def test_a_resumed_run_sees_the_session_as_it_was_when_it_began(store, skew):
    model = ScriptedModel(["A", ds.ModelError("Down."), "C", "B"])
    agent = ds.Agent("x", model=model)
    async with ds.Runtime(store) as runtime:
        await advance(runtime, skew)  # a machine whose clock is ahead
        await runtime.start(agent, "a", session="s").result()
    async with ds.Runtime(store) as runtime:
        failed = runtime.start(agent, "b", session="s")
        await failed.result()
        await advance(runtime, skew)
        await runtime.start(agent, "c", session="s").result()
        await failed.resume()
        await failed.result()
    assert texts(model.requests[2]) == ["a", "A", "b", "c"]
    assert texts(model.requests[3]) == texts(model.requests[1]) == ["a", "A", "b"]


@pytest.mark.parametrize(("approval", "told"), [(False, "may or may not"), (True, "did not run")])
async def test_a_cancel_during_the_only_tool_leaves_a_history_that_the_provider_accepts(strict, approval, told):
    gate = Gate()
    tool = Effects().tool("look", gate=gate, idempotent=True, approval=approval)
    agent = ds.Agent("x", model=strict.model(), tools=[tool])
    strict.script(Say(Think("Hm."), Call("look")), "Fine.")
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Look.", session="s")
        await (run.result() if approval else gate.reached)
        await run.cancel()
        assert (await runtime.start(agent, "Never mind.", session="s").result()).output == "Fine."
    *_, (role, result), last = strict.requests[1].turns
    assert (role, told in result, last) == ("tool", True, ("user", "Never mind."))


async def test_an_agent_inside_a_flow_remembers_and_its_sub_agent_does_not():
    helper = ds.Agent("helper", model=(inner := echo()))
    model = ScriptedModel([call("helper", input="one"), "A", call("helper", input="two"), "B"])
    agent = ds.Agent("x", model=model, tools=[helper])

    @ds.flow
    async def wrapper(text: str):
        return await agent(text)

    async with ds.Runtime() as runtime:
        for text in "ab":
            await runtime.start(wrapper, text, session="s").result()
    assert texts(model.requests[2]) == ["a", "", "ONE", "A", "b"]
    assert texts(inner.requests[1]) == ["two"]


async def test_a_deleted_run_is_forgotten():
    agent = ds.Agent("x", model=(model := echo()))
    async with ds.Runtime() as runtime:
        for text in "abc":
            await runtime.start(agent, text, session="s", id=text).result()
            if text == "b":
                await runtime.get("a").delete()
    assert texts(model.requests[-1]) == ["b", "B", "c"]


def is_summary(seen):
    return seen.instructions.startswith("Summarise")


async def test_old_rounds_are_summarised_whole_and_the_journal_keeps_them(strict):
    pages = iter(range(8))

    def read(page: int) -> str:
        return f"page {page} " + "x" * 400

    def respond(seen):
        if is_summary(seen):
            return "GIST"
        page = next(pages, None)
        return "done" if page is None else Say(Think("Hm."), Call("read", {"page": page}), Call("read", {"page": -1}))

    strict.respond = respond
    agent = ds.Agent("x", model=strict.model(), tools=[read], max_context_tokens=600)
    async with ds.Runtime() as runtime:
        run = runtime.start(agent, "Read it all.")
        spoken = "".join([text async for text in run.text()])
        state = await run.result()
    asked = [seen for seen in strict.requests if not is_summary(seen)]
    summarised = "".join(seen.turns[0][1] for seen in strict.requests if is_summary(seen))
    assert (spoken, len(state.messages)) == ("done", 18)
    assert max(sum(len(text) for _, text in seen.turns) for seen in asked) < 600 * 4
    assert "GIST" in asked[-1].turns[0][1]
    assert not any("This call has no result" in text for seen in asked for _, text in seen.turns)
    assert [(summarised + str(asked[-1].turns)).count(f"page {page} ") for page in range(8)] == [1] * 8


async def test_a_later_run_reuses_the_sessions_summary():
    model = ScriptedModel(lambda request: "GIST" if is_summary(request) else "ok")
    agent = ds.Agent("x", model=model, max_context_tokens=500)
    async with ds.Runtime() as runtime:
        for turn in range(12):
            await runtime.start(agent, f"turn {turn} " + "x" * 400, session="s").result()
    summaries = [request for request in model.requests if is_summary(request)]
    everything = str([*map(texts, summaries), texts(model.requests[-1])])
    assert 2 <= len(summaries) <= 4
    assert [everything.count(f"turn {turn} ") for turn in range(12)] == [1] * 12
    assert max(len("".join(texts(request))) for request in model.requests if not is_summary(request)) < 500 * 4


async def test_an_overflow_is_mended_by_setting_max_context_tokens_and_resuming(strict, tmp_path):
    def read() -> str:
        return "x" * 1200

    overflow = Fault(400, "This model's maximum context length is 512 tokens", code="context_length_exceeded")
    strict.script(Say(Call("read")), Say(Call("read")), overflow, "", "GIST", "done")
    settings = {"extra_headers": {"x-team": "a"}, "tool_choice": None}
    before, after = (
        ds.Agent("x", model=strict.model(), tools=[read], settings=settings, max_context_tokens=limit)
        for limit in (None, 500)
    )
    state = await before.execute_async("Go.", store=tmp_path / "runs.db", session="s")
    assert "max_context_tokens" in state.error
    async with ds.Runtime(tmp_path / "runs.db", programs=[after]) as runtime:
        await runtime.get(state.id).resume()
        assert (await runtime.get(state.id).result()).output == "done"
    assert [role for role, _ in strict.requests[-1].turns] == ["user", "call", "tool"]
    assert ("GIST" in strict.requests[-1].turns[0][1], strict.requests[-2].headers["x-team"]) == (True, "a")
