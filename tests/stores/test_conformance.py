import pytest

from dalsegno.stores import store_at
from dalsegno.stores.memory import MemoryConnection, MemoryStore
from dalsegno.testing import StoreConformance


class TestMemory(StoreConformance):
    @pytest.fixture
    def store(self):
        return MemoryStore()


class TestSQLite(StoreConformance):
    @pytest.fixture
    def store(self, tmp_path):
        return store_at(tmp_path / "runs.db")


class TestPostgres(StoreConformance):
    @pytest.fixture
    def store(self, postgres_url):
        return store_at(postgres_url)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (lambda commit, run: commit._replace(epoch=run.epoch), "test_an_earlier_epoch_writes_nothing"),
        (lambda commit, run: commit._replace(obeyed=None), "test_no_commit_passes_a_command"),
        (lambda commit, run: run.inbox.reverse() or commit, "test_no_commit_passes_a_command"),
        (lambda commit, run: commit._replace(undraft=()), "test_drafts_are_kept_by_step_and_offset"),
        (lambda commit, run: commit._replace(release=False), "test_a_claim_gets_the_whole_run_at_a_higher_epoch"),
    ],
)
def test_the_suite_catches_a_faulty_store(monkeypatch, fault, rule):
    store, sound = MemoryStore(), MemoryConnection.commit
    monkeypatch.setattr(MemoryConnection, "commit", lambda self, commit: sound(self, fault(commit, store.runs["run"])))
    with pytest.raises(AssertionError):
        getattr(StoreConformance(), rule)(store)
