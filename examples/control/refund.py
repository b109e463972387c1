"""A refund over 100 waits for an approval, which may come days later and from another process.

dalsegno run examples/control/refund.py:clerk "Refund 250 for order 17." --id r1 [--model MODEL]
dalsegno answer r1 true
"""

import dalsegno as ds


@ds.tool(approval=lambda amount: amount > 100)
def refund(order: int, amount: float) -> str:
    """Refund an amount of money for an order."""
    with open("refunds.csv", "a") as book:
        print(order, amount, sep=",", file=book)
    return f"Refunded {amount:g} for order {order}."


clerk = ds.Agent("clerk", model="local", tools=[refund])

if __name__ == "__main__":
    raise SystemExit(__doc__)
