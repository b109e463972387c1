import asyncio


async def eventually(condition):
    """Wait for what another connection or process will bring about, and announces to nobody."""
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
