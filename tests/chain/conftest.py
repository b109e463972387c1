import pytest

import dalsegno as ds


@pytest.fixture
async def runtime():
    async with ds.Runtime() as runtime:
        yield runtime
