"""An app to serve. Its agent's model is whatever OPENAI_BASE_URL points at, unless a test gives it another."""

from pathlib import Path

import dalsegno as ds

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script><b>bold</b>"


@ds.tool(idempotent=True)
def find_order(number: str) -> str:
    return f"Order {number}: {MARKUP}"


@ds.tool(approval=True)
def refund(order: str, amount: int) -> str:
    with Path("refunds.txt").open("a") as book:
        book.write(f"{order} {amount}\n")
    return f"Refunded {amount}."


support = ds.Agent("support", model="openai:strict", tools=[find_order, refund])
