"""The benchmark's own code, at tiny sizes. Nothing here judges a time."""

from benchmarks import postgres as benchmark
from benchmarks.passes import ROOT


async def test_steps_are_counted(postgres_url):
    assert (await benchmark.ours(postgres_url, 2, 2))["steps/s"] > 0


async def test_answers_are_timed_beside_copies_of_a_waiting_run(postgres_url, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(benchmark, "ANSWERS", 3)
    assert (await benchmark.latency(postgres_url, 4))["wakes/s in a burst"] > 0
