"""An urgent run displaces a background run, which then finishes by itself.

python examples/control/priorities.py
"""

import asyncio

import dalsegno as ds


@ds.step
async def work(item: str) -> None:
    await asyncio.sleep(0.01)
    print(item)


@ds.flow
async def batch(items: list[str]) -> None:
    for item in items:
        await work(item)


async def main():
    async with ds.Runtime(max_running=1) as runtime:
        background = runtime.start(batch, [f"archive {number}" for number in range(1, 21)])
        await background.until("running")
        runtime.start(batch, ["page the engineer on call"], priority=10)
        print("The background run has", (await background.result()).status)


asyncio.run(main())
