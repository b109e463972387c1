"""A chain as a Mermaid flowchart."""

import re
from collections.abc import Collection

from dalsegno.chain.graph import Node
from dalsegno.chain.steps import HumanStep, LLMStep


def flowchart(nodes: Collection[Node]) -> str:
    lines = ["flowchart TD"]
    for node in nodes:
        step = node.step
        label = [step.title or step.name]
        if step.when:
            label.append(f"when {step.when}")
        if step.for_each:
            label.append(f"for each of {step.for_each}")
        left, right = ("(", ")") if isinstance(step, LLMStep) else ("[/", "/]") if isinstance(step, HumanStep) else "[]"
        # Ids are numbers because a step may be called `end` or `style`, which are Mermaid's own words.
        lines.append(f'    s{node.number}{left}"{"<br>".join(map(_text, label))}"{right}')
    for node in nodes:
        arrow = "-.->" if node.step.join == "settled" else "-->"
        lines += (f"    s{dependency.number} {arrow} s{node.number}" for dependency in node.dependencies)
    return "\n".join(lines) + "\n"


def _text(words: str) -> str:
    """Write whatever Mermaid, Markdown or HTML could act on as an entity code."""
    return re.sub(r"[^\w ,?]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", " ".join(words.split()))
