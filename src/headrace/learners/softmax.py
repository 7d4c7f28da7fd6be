"""The softmax, which turns class scores into probabilities."""

from collections.abc import Sequence
from math import exp, fsum, log1p


def softmax(scores: Sequence[float], slope: float = 1.0, max_gap: float = 12.0) -> list[float]:
    """Turn scores, multiplied by `slope`, into probabilities.

    Log odds beyond `max_gap` grow only logarithmically, so that no probability is 0 or 1 and
    confident answers still rank. With an infinite `max_gap`, this is the textbook softmax.

    >>> softmax([0.0, 1000.0])[1] < softmax([0.0, 1001.0])[1] < 1
    True
    >>> softmax([0.0, 1000.0], max_gap=float("inf"))
    [0.0, 1.0]
    """
    top = max(scores)
    odds = []
    for score in scores:
        gap = slope * (top - score)
        if gap > max_gap:
            gap = max_gap + log1p(gap - max_gap)
        odds.append(exp(-gap))
    total = fsum(odds)
    return [odd / total for odd in odds]
