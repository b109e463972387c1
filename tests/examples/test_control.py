"""The examples of live control, each in a process of its own. A scripted server stands in for the model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.strict import Call, Say

EXAMPLES = Path(__file__).parents[2] / "examples" / "control"


@pytest.fixture
def python(tmp_path, strict_chat):
    def run(*arguments, code=0):
        env = os.environ | strict_chat.env
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout.splitlines()

    return run


def test_a_suspended_agent_takes_anothers_result(python, strict_chat):
    strict_chat.script("Trams.", Say("Wish you ", "were here."))
    assert python(EXAMPLES / "handoff.py", strict_chat.name) == ["Wish you were here.", "Tasks left over: 0"]
    assert strict_chat.requests[1].turns == [("user", "Why should I visit Paris?\n\nFacts: Trams.")]


def test_a_breakpoint_changes_the_prompt_and_the_memory(python, strict_chat):
    strict_chat.script(Say(Call("customer_plan")), lambda seen: seen.turns[-1][1])
    stop, answer = python(EXAMPLES / "breakpoint.py", strict_chat.name)
    assert stop == "At before_model: 'Which plan is the customer on?', with {'plan': 'free'}"
    assert answer == "The customer is on the gold plan."
    assert strict_chat.requests[0].instructions == "Answer in one short sentence."


def test_a_callback_wakes_a_run_that_no_process_held(python):
    assert python(EXAMPLES / "callback.py", "start", "A7") == ["Invoice sent for A7.", "A7 is waiting."]
    for _ in range(2):
        assert python(EXAMPLES / "callback.py", "paid", "A7", "9.5") == ["A7 was paid with 9.5."]


def test_a_large_refund_waits_for_approval_from_another_process(python, strict_chat, tmp_path):
    (tmp_path / "refund.py").write_bytes((EXAMPLES / "refund.py").read_bytes())
    calls = Call("refund", {"order": 16, "amount": 20}), Call("refund", {"order": 17, "amount": 250})
    strict_chat.script(Say(*calls), "Done.")
    python("-m", "dalsegno", "run", "refund.py:clerk", "Refund.", "--id", "r1", "--model", strict_chat.name, code=3)
    assert (tmp_path / "refunds.csv").read_text() == "16,20.0\n"
    python("-m", "dalsegno", "answer", "r1", "true")
    assert (tmp_path / "refunds.csv").read_text() == "16,20.0\n17,250.0\n"


@pytest.mark.parametrize("name", ["callback.py", "refund.py"])
def test_one_that_takes_two_commands_says_so_when_run_bare(name, tmp_path):
    done = subprocess.run([sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"examples/control/{name}" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_message_reaches_a_task_in_mid_run(python, strict_chat):
    strict_chat.script(Say(Call("list_laptops")), "The Studio.")
    assert python(EXAMPLES / "steer.py", strict_chat.name)[-1] == "assistant: The Studio."
    assert [role for role, _ in strict_chat.requests[1].turns] == ["user", "call", "tool", "user"]
    assert strict_chat.requests[1].turns[-1] == ("user", "Wait, the budget is now 5000.")


def test_an_urgent_run_displaces_a_background_run(python):
    *lines, last = python(EXAMPLES / "priorities.py")
    urgent = lines.index("page the engineer on call")
    assert urgent < 20
    assert lines[:urgent] + lines[urgent + 1 :] == [f"archive {number}" for number in range(1, 21)]
    assert last == "The background run has finished"
