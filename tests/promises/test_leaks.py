from dalsegno.stores.memory import MemoryStore
from tests.promises.rig.leaks import growth, is_flat


async def test_runs_that_end_in_every_way_leave_nothing_behind(store):
    before, after = await growth(store, 550, delete=isinstance(store, MemoryStore))
    assert is_flat(before, after, 550), f"{before} became {after}"
