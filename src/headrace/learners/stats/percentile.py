"""Where a value stands among the latest ones."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable

_ROUNDING = 1e-9


class Ranking:
    def __init__(self, length: int, values: Iterable[float] = ()) -> None:
        self.length = length
        self.values = deque(values, length)
        self._rising = sorted(self.values)

    def add(self, value: float) -> None:
        if len(self.values) == self.length:
            del self._rising[bisect_left(self._rising, self.values[0])]
        self.values.append(value)
        insort(self._rising, value)

    def rank(self, value: float) -> float:
        """Give the share of values that are smaller, rising smoothly towards 1 beyond them."""
        rising = self._rising
        below = bisect_left(rising, value * (1 - _ROUNDING))
        if not below:
            return 0.0
        if below == len(rising):
            part = 1 - rising[-1] / value
        else:
            part = min((value - rising[below - 1]) / (rising[below] - rising[below - 1]), 1.0)
        return (below + part) / (len(rising) + 1)
