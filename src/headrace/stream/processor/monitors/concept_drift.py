"""An alert on concept drift: a G-test of recent losses against earlier ones."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from headrace.learners.model import Features, Task
from headrace.stream.processor.monitors.feature_drift import FeatureDrift
from headrace.stream.processor.monitors.statistics import g_test
from headrace.stream.processor.records import Alert

_BLOCK = 50
_SPANS = (50, 100, 200, 400)
"""The short ones catch a change that a model soon adapts to, and the long ones a small one."""
_MEMORY = 2_400
_MIN_PAST = 300
_RAISE, _CLEAR = 32.0, 6.0
"""G statistics that start and end an episode. The first has a p-value of about 1e-8."""
_LARGE_ERROR = 0.8
_DELAY = 100
"""Events to wait after a shift is found, so that there are enough to show what moved."""


class _Episode(Struct):
    span: int
    before: float
    after: float
    waited: int = 0


class DriftMonitor(Struct):
    """Only the count of misses or of large errors is tested, so no outlier raises an alert."""

    block: list[float] = []
    losses: bytes = b""
    feature_drift: FeatureDrift = field(default_factory=FeatureDrift)
    found: _Episode | None = None
    """Set for the whole of an episode."""

    def capacity(self) -> int:
        return _BLOCK - len(self.block)

    def observe(self, xs: Sequence[Features], latest: list[float], task: Task) -> Alert | None:
        """Take events and their losses, as many as there is room for."""
        self.feature_drift.add(xs)
        self.block += latest
        if len(self.block) < _BLOCK:
            return None
        losses = np.concatenate([np.frombuffer(self.losses), self.block])[-_MEMORY:]
        self.block, self.losses = [], losses.tobytes()
        self.feature_drift.keep(_MEMORY)
        if self.found and self.found.waited < _DELAY:
            self.found.waited += _BLOCK
            return self._alert(self.found, task) if self.found.waited == _DELAY else None
        evidence, span = _strongest(losses, task)
        if evidence < _CLEAR:
            self.found = None
        elif evidence > _RAISE and not self.found:
            self.found = _Episode(span, _mean(losses[:-span]), _mean(losses[-span:]))
        return None

    def _alert(self, found: _Episode, task: Task) -> Alert:
        moved = self.feature_drift.most_moved(found.span // 2 + _DELAY, found.span + _DELAY)
        metric, before, after = "mae", found.before, found.after
        change = f"errors have grown: MAE went from {before:.3g} to {after:.3g}"
        if task == "classification":
            metric, before, after = "accuracy", 1 - before, 1 - after
            change = f"accuracy fell from {before:.1%} to {after:.1%}"
        named = f"these features moved most: {', '.join(map(repr, moved))}"
        message = f"{change} over {found.span} events; {named if moved else 'no feature moved'}"
        details = {"metric": metric, "before": before, "after": after, "span": found.span}
        return Alert("shift", message, details | {"features": moved})


def _strongest(losses: NDArray[np.float64], task: Task) -> tuple[float, int]:
    """Find the recent span that is most clearly worse than what came before it."""
    spans = [span for span in _SPANS if len(losses) - span >= _MIN_PAST]
    if not spans:
        return 0.0, 0
    bar = 0.0
    if task == "regression":
        past = losses[: -spans[-1]]
        rank = int(_LARGE_ERROR * len(past))
        bar = np.partition(past, rank)[rank]
    is_bad = losses > bar
    bad = int(np.count_nonzero(is_bad))
    counts = {span: int(np.count_nonzero(is_bad[-span:])) for span in spans}
    return max((g_test(n, span, bad - n, len(losses) - span), span) for span, n in counts.items())


def _mean(losses: NDArray[np.float64]) -> float:
    return math.fsum(losses) / len(losses)
