"""Small programs that several of the server's tests run."""

import dalsegno as ds
from dalsegno.testing import ScriptedModel

call = ScriptedModel.call


@ds.step
async def double(number: int) -> int:
    return number * 2


@ds.flow
async def doubling(number: int) -> int:
    return await double(await double(number))


@ds.flow
async def publishing() -> str:
    return "published" if await ds.ask("Publish?", bool) else "kept back"


@ds.flow
async def echo():
    return await ds.receive()


def gated(gate):
    """A flow that waits at the gate in its first step, and gives the memory that its second one sees."""

    @ds.step(idempotent=True)
    async def hold() -> None:
        await gate

    @ds.step
    async def recall() -> dict:
        return dict(ds.context().memory)

    @ds.flow
    async def held() -> dict:
        await hold()
        return await recall()

    return held


def cashier(paid, *replies):
    """An agent whose one tool needs approval, and adds to the list `paid`."""

    @ds.tool(approval=True)
    def pay(account: int, amount: int) -> str:
        paid.append((account, amount))
        return f"Paid {amount}."

    return ds.Agent("cashier", model=ScriptedModel(replies), tools=[pay])
