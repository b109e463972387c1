import asyncio
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dalsegno as ds
from dalsegno.stores.postgres import schema as postgres_schema
from dalsegno.stores.sqlite import schema as sqlite_schema
from dalsegno.testing import advance
from tests.promises.format_1.programs import Stage, journey
from tests.promises.rig.apart import ROOT

FIXTURES = Path(__file__).with_name("format_1")
OUTPUT = [
    "Receipt(name='a', day=datetime.date(2026, 12, 25), seal=b'\\xff\\x00')",
    "refuse",
    {"each": [10, 20], "never": None},
    "It is paid.",
]
# By run: its status in the file, and the work that is left.
RUNS = {
    "finished": ("finished", []),
    "failed": ("failed", ["linger", "last"]),
    "cancelled": ("cancelled", ["last"]),
    "paused": ("paused", ["last"]),
    "queued": ("queued", ["last"]),
    "asking": ("waiting", ["last"]),
    "approval": ("waiting", ["pay", "model", "linger", "last"]),
    "in_doubt": ("waiting", ["last"]),
    "receiving": ("waiting", ["last"]),
    "asleep": ("waiting", ["last"]),
    "orphaned": ("orphaned", ["last"]),
    "running": ("orphaned", ["last"]),
    "suspended": ("orphaned", ["linger", "last"]),
    "streaming": ("orphaned", ["model", "linger", "last"]),
    "inbox": ("orphaned", ["last"]),
}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FIXTURES / "runs.db", tmp_path))


async def finish_all(runtime, stage):
    await advance(runtime, 101 * 365 * 86_400)
    await runtime.get("suspended").edit(breakpoints=[])

    async def finish(run):
        await (run.send("Here.") if run.id == "receiving" else run.resume())
        for question in (await run.result()).questions:
            await run.answer({"result": None} if question.kind == "in_doubt" else True)
        state = await run.result()
        assert state.output == OUTPUT and state.memory["noted"] == ["a", "b", "last"]

    await asyncio.gather(*(finish(runtime.get(run_id)) for run_id in RUNS))
    for run_id, (_, left) in RUNS.items():
        assert [name for run, name in stage.effects if run == run_id] == left, run_id


async def test_a_format_1_store_opens_and_its_runs_finish_with_nothing_repeated(path):
    async with ds.Runtime(path, programs=[journey], deps=(stage := Stage())) as runtime:
        assert {run.id: run.status for run in await runtime.runs()} == {run: was for run, (was, _) in RUNS.items()}
        assert (await runtime.get("streaming").state()).steps[-1].partial == "It is "
        await finish_all(runtime, stage)
        sent = [event.data["message"] async for event in runtime.get("inbox").events() if event.type == "message_sent"]
    assert sent == ["Stored, and not yet obeyed."]


async def test_format_1_snapshots_restore_and_finish_with_nothing_repeated(store):
    async with ds.Runtime(store, programs=[journey], deps=(stage := Stage())) as runtime:
        for run_id in RUNS:
            await runtime.restore(ds.Snapshot.from_json((FIXTURES / f"snapshots/{run_id}.json").read_bytes()))
        await finish_all(runtime, stage)


async def test_a_migration_brings_a_sqlite_store_forward_whole_or_not_at_all(path, monkeypatch):
    released, addition = sqlite_schema.MIGRATIONS, "ALTER TABLE runs ADD COLUMN later TEXT"

    def version_and_columns():
        with closing(sqlite3.connect(path)) as database:
            counts = "SELECT user_version, count(*) FROM pragma_user_version, pragma_table_info('runs')"
            return database.execute(counts).fetchone()

    before = version_and_columns()
    monkeypatch.setattr(sqlite_schema, "MIGRATIONS", [*released, f"{addition}; SELECT * FROM missing"])
    with pytest.raises(ds.StoreError, match="missing"):
        await ds.Runtime(path).__aenter__()
    assert version_and_columns() == before

    monkeypatch.setattr(sqlite_schema, "MIGRATIONS", [*released, addition])
    async with ds.Runtime(path, programs=[journey], deps=(stage := Stage())) as runtime:
        await finish_all(runtime, stage)
    assert version_and_columns() == (len(released) + 1, before[1] + 1)


async def test_a_migration_brings_a_postgres_store_forward(postgres, postgres_url, monkeypatch):
    async with ds.Runtime(postgres_url) as runtime:
        await runtime.restore(ds.Snapshot.from_json((FIXTURES / "snapshots/finished.json").read_bytes()))
    released = postgres_schema.MIGRATIONS
    monkeypatch.setattr(postgres_schema, "MIGRATIONS", [*released, lambda: "ALTER TABLE runs ADD COLUMN later text"])
    async with ds.Runtime(postgres_url) as runtime:
        assert (await runtime.get("finished").state()).output == OUTPUT
    found = postgres.execute("SELECT version, later FROM dalsegno.format, dalsegno.runs", url=postgres_url)
    assert found == [(len(released) + 1, None)]


def test_the_manual_lists_every_type_of_record_in_the_fixtures():
    stored = "".join(file.read_text("utf-8") for file in (FIXTURES / "snapshots").iterdir())
    types = set(re.findall(r'\["([a-z_]+)",\d{10}', stored))
    assert len(types) > 15 and not {kind for kind in types if f"`{kind}`" not in _page("formats")}


def _page(name):
    return (ROOT / f"docs/{name}.md").read_text("utf-8")
