"""Draws the results as SVG: a row for each fault, a panel for each measure, and a bar for each condition."""

from html import escape
from itertools import accumulate

from .condition import CONDITIONS
from .faults import NO_FAULT, TRIALS
from .report import Measure, too_late, totals
from .trial import Results

PANELS: list[tuple[str, str, Measure]] = [
    ("Errors", "deliveries incorrect or dropped", lambda result: result.errors),
    ("Errors left", "not retracted, or still missing", lambda result: result.errors_left),
    ("Delayed", "deliveries held or unread", lambda result: result.delayed),
    ("Manual changes", "mapping entries edited", lambda result: result.edits),
]
COLOURS = {"A": "#8b949e", "B": "#e69f00", "C": "#0072b2", "D": "#009e73"}
INK, FAINT, STRIPE = "#1f2328", "#59636e", "#f4f6f8"
MARGIN, LABELS, PANEL, LONGEST_BAR, TOP, PADDING, BAR = 16, 270, 220, 170, 90, 7, 12
WIDTH = LABELS + PANEL * len(PANELS)


def text(x: float, y: float, words: str, size: int = 13, fill: str = INK, weight: str = "normal") -> str:
    return f'<text x="{x:g}" y="{y:g}" font-size="{size}" fill="{fill}" font-weight="{weight}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{fill}"/>'


def chart(results: Results) -> str:
    faults = [fault for fault in TRIALS if fault != NO_FAULT]
    heights = [max(24, PADDING + (BAR + 1) * len(results[fault.name])) for fault in faults]
    *tops, bottom = accumulate(heights, initial=TOP)
    height = bottom + 64
    parts = [box(0, 0, WIDTH, height, "#fff"), box(0, bottom, WIDTH, 1, FAINT)]
    parts.append(text(MARGIN, bottom + 26, "All faults", weight="bold"))
    parts.append(text(MARGIN, bottom + 48, "… with both defences too late"))
    for line, (letter, name) in enumerate(CONDITIONS.items()):
        y = 12 + 18 * line
        parts += [box(MARGIN, y, BAR, BAR, COLOURS[letter]), text(MARGIN + 18, y + 11, f"{letter}: {name}")]
    for row, fault in enumerate(faults):
        parts += [box(0, tops[row], WIDTH, heights[row], STRIPE)] * (row % 2 == 0)
        parts.append(text(MARGIN, tops[row] + heights[row] / 2 + 4, fault.title))

    for column, (title, unit, measure) in enumerate(PANELS):
        x = LABELS + PANEL * column
        parts += [text(x, TOP - 28, title, 15, weight="bold"), text(x, TOP - 11, unit, 12, FAINT)]
        most = max(1, *(measure(result) for trial in results.values() for result in trial.values()))
        for row, fault in enumerate(faults):
            for place, (letter, result) in enumerate(results[fault.name].items()):
                y, length = tops[row] + 4 + (BAR + 1) * place, max(2, LONGEST_BAR * measure(result) / most)
                parts.append(box(x, y, length, BAR, COLOURS[letter]))
                parts.append(text(x + length + 5, y + 10, str(measure(result)), 11, INK if measure(result) else FAINT))
        for place, (letter, total) in enumerate(zip(CONDITIONS, totals(results, measure), strict=True)):
            left = x + 52 * place
            parts.append(box(left, bottom + 15, BAR, BAR, COLOURS[letter]))
            parts.append(text(left + 16, bottom + 26, str(total), 12, weight="bold"))
        parts.append(box(left, bottom + 37, BAR, BAR, COLOURS["D"]))
        parts.append(text(left + 16, bottom + 48, str(totals(too_late(results), measure)[-1]), 12))

    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="Helvetica, Arial, sans-serif" role="img">'
        "<title>Errors, delays and manual changes for each fault, under the four conditions</title>"
    )
    return "\n".join([head, *parts, "</svg>\n"])
