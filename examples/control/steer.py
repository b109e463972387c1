"""A message reaches a task in mid-run, with no stop.

python examples/control/steer.py [MODEL]
"""

import asyncio
import sys

import dalsegno as ds

searching, told = asyncio.Event(), asyncio.Event()


async def list_laptops() -> str:
    """List the laptops that are for sale, with their prices."""
    searching.set()
    await told.wait()  # stands for slow work
    return "Two laptops are for sale: the slow Basic costs 900, and the fast Studio costs 4800."


buyer = ds.Agent("buyer", model=sys.argv[1] if len(sys.argv) > 1 else "local", tools=[list_laptops])


async def main():
    async with ds.Runtime() as runtime:
        run = runtime.start(buyer, "Which laptop is the fastest within my budget of 1000?")
        await searching.wait()
        await run.send("Wait, the budget is now 5000.")
        told.set()
        for message in (await run.result()).messages:
            print(f"{message.role}: {message.text or [call.name for call in message.tool_calls]}")


asyncio.run(main())
