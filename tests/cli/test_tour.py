"""The tour, on real models."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.timeout(900)  # a first run downloads the weights


def tour(env, *words):
    command = [sys.executable, EXAMPLES / "tour.py", *words]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = re.findall(r"Process (\d+)", done.stdout)
    assert first != second
    assert re.search(r"measure_file +finished +ran once", done.stdout)
    before, after = done.stdout.split("That process is gone")
    assert re.search(r"asked to pause\n✓ measure_file .*\n‖ paused", before)
    return before, re.search(r"▸ model#2 .*\n((?s:.+))\n✓ model#2", after)[1]


def test_the_tour_answers_from_the_file_that_it_is_given(plain_env, tmp_path):
    (poem := tmp_path / "poem.txt").write_text("one two three\n" * 37)
    before, answer = tour(plain_env, poem)
    assert "111 words and 37 lines" in before
    assert "37" in answer


def test_the_tour_runs_on_an_openai_server(plain_env, tmp_path, llama):
    (poem := tmp_path / "Oslo").write_text("one two three\n" * 37)
    before, answer = tour(plain_env | llama.env, poem, "--model", "openai:smollm2")
    assert "111 words and 37 lines" in before
    assert answer.strip()


def test_the_tour_by_hand_on_an_openai_server(dalsegno, llama):
    dalsegno.env |= llama.env
    shutil.copy(EXAMPLES / "reader.py", dalsegno.folder)
    (dalsegno.folder / "Oslo").write_text("one two three\n" * 37)
    running = dalsegno.start(
        "run", "reader.py", 'How many words does the file "Oslo" have?', "--model", "openai:smollm2"
    )
    running.until("reading Oslo")
    running.send_signal(signal.SIGINT)
    running.finish(3)
    command = running.heard.rpartition("dalsegno ")[2].split()
    resumed = dalsegno(*command, "Also tell me how many lines it has.")
    assert "111 words and 37 lines" in running.heard
    assert resumed.stdout.strip()
    assert "model#2 openai:smollm2" in resumed.stderr
    assert "measure_file" not in resumed.stderr
