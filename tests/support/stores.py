"""The `store` fixture: a fresh store of each kind, which any number of runtimes can open."""

import pytest

from dalsegno.stores.memory import MemoryStore


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return MemoryStore() if request.param == "memory" else tmp_path / "runs.db"
