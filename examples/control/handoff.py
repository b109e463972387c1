"""One agent is suspended until another finishes, takes its result, and streams the answer.

python examples/control/handoff.py [MODEL]
"""

import asyncio
import sys

import dalsegno as ds

MODEL = sys.argv[1] if len(sys.argv) > 1 else "local"
researcher = ds.Agent("researcher", model=MODEL, instructions="Answer in one sentence.")
writer = ds.Agent("writer", model=MODEL, instructions="Answer in one sentence, using the facts that you are given.")


async def main():
    async with ds.Runtime() as runtime:
        writing = runtime.start(writer, "Why should I visit Paris?")
        await writing.suspend(at="before_model")

        facts = (await runtime.start(researcher, "What is Paris known for?").result()).output
        await writing.resume(f"Facts: {facts}")
        async for text in writing.text():
            print(text, end="", flush=True)
    print(f"\nTasks left over: {len(asyncio.all_tasks()) - 1}")


asyncio.run(main())
