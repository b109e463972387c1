"""The comparisons with peers, as bars that start at parity on a logarithmic axis."""

import math
from xml.sax.saxutils import escape

from benchmarks.verdicts import Verdict

WIDTH, LEFT, RIGHT, TOP, PITCH = 900, 400, 820, 56, 38
MET, MISSED, INK, FAINT = "#2a7f62", "#c2571a", "#1f2328", "#656d76"


def chart(verdicts: list[Verdict]) -> str:
    shown = [verdict for verdict in verdicts if verdict.line.better and verdict.ratios and not verdict.failed]
    values = [1, 2, *(value for verdict in shown for value in (*verdict.ratios, verdict.line.better))]
    low, high = min(values) / 1.1, max(values)
    bottom = TOP + PITCH * len(shown)

    def x(ratio: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(ratio / low) / math.log(high / low))

    legend = "Times better than the best peer. Whisker: range of the passes. Triangle: target. Orange: target missed."
    shapes = [f'<rect width="{WIDTH}" height="{bottom + 32}" fill="#fff"/>', _text(16, 28, legend, "start", FAINT)]
    for tick in (step * 10**power for power in range(-3, 4) for step in (1, 2, 5)):
        if low <= tick <= high:
            shapes.append(f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="{INK if tick == 1 else "#d8dee4"}"/>')
            shapes.append(_text(x(tick), bottom + 18, f"{tick:g}×", "middle", FAINT))
    for index, verdict in enumerate(shown):
        y, (ratio, least, most) = TOP + PITCH * index + PITCH // 2, verdict.ratios
        shapes += (
            _text(LEFT - 12, y - 2, verdict.line.title, "end", INK),
            _text(LEFT - 12, y + 13, verdict.rival.label, "end", FAINT),
            f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="{MET if verdict.met else MISSED}" stroke-width="16"/>',
            f'<path d="M{x(least)} {y - 4}v8m0 -4H{x(most)}m0 -4v8" stroke="{INK}" fill="none"/>',
            f'<path d="M{x(verdict.line.better)} {y - 8}l-5 -8h10z" fill="{INK}"/>',
            _text(WIDTH - 16, y + 4, f"{ratio:.3g}×", "end", INK),
        )
    size = f'viewBox="0 0 {WIDTH} {bottom + 32}" font-family="sans-serif" font-size="12"'
    return "\n".join((f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"))


def _text(x: int, y: int, words: str, anchor: str, colour: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'
