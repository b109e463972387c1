"""The tour's agent. Try it by hand, and press Ctrl-C while its tool runs:

dalsegno run examples/reader.py "How many words does the file LICENSE have?"
dalsegno resume ID "Also tell me how many lines it has."
"""

import time
from pathlib import Path

import dalsegno as ds


@ds.tool
def measure_file(path: str) -> str:
    """Count the words and the lines of a text file."""
    ds.context().emit("reading", path)
    time.sleep(2)  # so that a person has time to press Ctrl-C
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    return f"The file has {len(text.split())} words and {len(text.splitlines())} lines."


reader = ds.Agent("reader", model="local", tools=[measure_file], instructions="Answer in one sentence.")
