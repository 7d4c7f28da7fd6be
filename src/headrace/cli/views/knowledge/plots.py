"""A map of clusters and a trace of scores, in characters that need no colour to be read."""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

from headrace.cli.console import printable
from headrace.cli.views.scores import figure
from headrace.explain.figures.types import Scatter, Trace
from headrace.learners.model import NOISE

_MARKS = tuple(zip("●▲■◆+x*o#%@&", cycle(("cyan", "magenta", "green", "yellow", "blue", "red"))))
_NOISE_MARK = ("·", "dim")
_AXIS_WIDTH = 10
_MAX_COLUMNS, _MAP_ROWS, _TRACE_ROWS = 72, 22, 9
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def scatter(shown: Scatter, width: int) -> Text:
    columns = _columns(width)
    names = [name for name, _ in shown.groups]
    marks = {n: _NOISE_MARK if n == NOISE else mark for n, mark in zip(names, cycle(_MARKS))}
    across, up = np.array([point for _, points in shown.groups for point in points]).T
    owners = [name for name, points in shown.groups for _ in points]
    grid = [[(" ", "")] * columns for _ in range(_MAP_ROWS)]
    places = zip(_places(-up, _MAP_ROWS), _places(across, columns), owners, strict=True)
    for row, column, name in reversed(list(places)):
        grid[row][column] = marks[name]

    labels = {0: figure(up.max()), _MAP_ROWS - 1: figure(up.min())}
    drawn = _framed([Text.assemble(*row) for row in grid], labels, columns)
    low, high = figure(across.min()), figure(across.max())
    drawn.append(f"{'':{_AXIS_WIDTH}}{low}{high:>{max(0, columns - len(low))}}\n", "dim")
    drawn.append(printable(f"{'':{_AXIS_WIDTH}}{shown.axes[0]} → · {shown.axes[1]} ↑  "), "dim")
    for name, (mark, style) in list(marks.items())[: len(_MARKS)]:
        drawn.append(f"  {mark}", style).append(printable(f" {name}"))
    return drawn


def trace(shown: Trace, width: int) -> Text:
    """Each bar is the highest of its stretch, so that no spike is averaged away."""
    stretches = np.array_split(np.array(shown.heights), min(_columns(width), len(shown.heights)))
    heights = [round(each.max() * _TRACE_ROWS * 8) for each in stretches]
    rows = [
        Text("".join(_EIGHTHS[max(0, min(8, height - 8 * row))] for height in heights), "cyan")
        for row in reversed(range(_TRACE_ROWS))
    ]
    last = len(shown.ticks) - 1
    labels = {(last - at) * (_TRACE_ROWS - 1) // last: tick for at, tick in enumerate(shown.ticks)}
    drawn = _framed(rows, labels, len(heights))
    drawn.rstrip()
    return drawn


def _columns(width: int) -> int:
    return max(2, min(_MAX_COLUMNS, width - _AXIS_WIDTH))


def _places(values: NDArray[np.float64], count: int) -> list[int]:
    shares = (values - values.min()) / (np.ptp(values) or 1)
    return [round(share * (count - 1)) for share in shares.tolist()]


def _framed(rows: list[Text], labels: dict[int, str], columns: int) -> Text:
    drawn = Text()
    for at, row in enumerate(rows):
        drawn.append(f"{labels.get(at, ''):>{_AXIS_WIDTH - 1}}│", "dim").append(row).append("\n")
    return drawn.append(f"{'└':>{_AXIS_WIDTH}}{'─' * columns}\n", "dim")
