"""A run waits for an outside system's callback. Meanwhile it is only rows in a file: no process need be alive.

python examples/control/callback.py start ORDER
python examples/control/callback.py paid ORDER AMOUNT     # what the payment provider's webhook would do
"""

import sys

import dalsegno as ds


@ds.step
def send_invoice(order: str) -> None:
    print(f"Invoice sent for {order}.")


@ds.flow
async def sell(order: str) -> str:
    await send_invoice(order)
    payment = await ds.receive()
    return f"{order} was paid with {payment['amount']}."


match sys.argv[1:]:
    case ["start", order]:
        amount = None
    case ["paid", order, amount]:
        amount = float(amount)
    case _:
        sys.exit(__doc__)

with ds.Runtime("orders.db", programs=[sell]) as runtime:
    run = runtime.start(sell, order, id=order) if amount is None else runtime.get(order)
    if amount is not None:
        run.send({"amount": amount}, id="payment").wait()  # a webhook that is delivered twice counts once
    state = run.result().wait()
    print(state.output if state.status == "finished" else f"{order} is {state.status}.")
