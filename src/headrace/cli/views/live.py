"""The progress bar, table and rolling curves that a terminal shows during a run."""

import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from headrace.cli.console import console
from headrace.cli.views.chart import chart
from headrace.cli.views.scores import score_table
from headrace.cli.views.summary import counts_line
from headrace.learners.registry import BASELINES
from headrace.stream.processor.report import report
from headrace.stream.processor.state import State

_FRAME_SECONDS = 0.15
_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_MAX_WIDTH = 100
_CURVES = {"regression": "MAE", "unsupervised": "anomaly score"}


class LiveView:
    """Draws nothing unless standard error is a terminal. The last curves stay on the screen."""

    def __init__(self, states: Sequence[State], progress: Callable[[int], float | None]) -> None:
        self._states = states
        self._progress = progress
        self._live = Live(console=console(stderr=True), auto_refresh=False, redirect_stdout=False)
        self._started = self._drawn = time.monotonic()
        self._events_before = sum(state.counts.events for state in states)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.update(self._curves())
            self._live.stop()

    def refresh(self) -> None:
        if self._live.is_started and time.monotonic() - self._drawn >= _FRAME_SECONDS:
            self._live.update(self._frame(), refresh=True)
            self._drawn = time.monotonic()

    def _frame(self) -> RenderableType:
        now = report(self._states)
        taken = now["events"] - self._events_before
        share, rate = self._progress(taken), taken / (time.monotonic() - self._started)
        bar = ProgressBar(None if share is None else 1, share or 0, width=self._width())
        parts = [self._curves(), bar, "", f"{counts_line(now)}, {rate:,.0f} a second"]
        return Group(*parts, score_table(now, self._colours()) if now["task"] else "")

    def _curves(self) -> RenderableType:
        state, colours = self._states[0], self._colours()
        lines = {
            name: [
                (point.learned, score)
                for point in state.history.curve
                if (score := point.scores.get(name)) is not None
            ]
            for name in colours
        }
        if state.target.task == "unsupervised" and not any(lines.values()):
            return ""
        legend = Text(f"rolling {_CURVES.get(state.target.task or '', 'accuracy')}")
        for name, colour in colours.items():
            legend.append(f"  ━ {name}", colour)
        height = max(3, min(10, self._live.console.height - len(colours) - 9))
        return Group("", legend, chart(lines, colours, self._width(), height))

    def _colours(self) -> dict[str, str]:
        model_set, palette = self._states[0].model_set, cycle(_COLOURS)
        names = model_set.entries if model_set else ()
        return {name: "bright_black" if name in BASELINES else next(palette) for name in names}

    def _width(self) -> int:
        return min(_MAX_WIDTH, self._live.console.width)
