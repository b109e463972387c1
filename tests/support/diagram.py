"""The manual's diagram of statuses, made from the table that the runtime obeys. Run this to bring it up to date."""

import re
from pathlib import Path

from dalsegno.journal.status import TRANSITIONS

PAGE = Path(__file__).parents[2] / "docs" / "stopping.md"


def page_with_diagram():
    arrows = {}
    for status, row in TRANSITIONS.items():
        for verb, target in row.items():
            if target not in (None, status):
                arrows.setdefault(f"{status} --> {target}", []).append(verb)
    lines = "".join(f"    {arrow}: {', '.join(verbs)}\n" for arrow, verbs in arrows.items())
    diagram = f"```mermaid\nstateDiagram-v2\n{lines}```\n"
    page, count = re.subn(r"(?<=diagram -->\n).*?(?=<!-- end -->)", diagram, PAGE.read_text(), flags=re.DOTALL)
    assert count == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(page_with_diagram())
