"""ROC AUC of two classes: exact for a window, and from a histogram in total.

An event's *margin* is the log-odds given to its true class. Two events of different classes are
ranked rightly if their margins sum above 0.
"""

from math import asinh, log, sinh

import numpy as np
from numpy.typing import NDArray

Bins = NDArray[np.int64]
Margins = NDArray[np.float64]

ODDS_FLOOR = 1e-300
_BINS_PER_UNIT = 256
_SIDE = round(asinh(-log(ODDS_FLOOR)) * _BINS_PER_UNIT)
_EDGES = np.array([sinh((step + 0.5) / _BINS_PER_UNIT) for step in range(-_SIDE, _SIDE)])
"""Bins are fine near 0, and mirror each other around it."""


def exact_auc(first: Margins, second: Margins) -> float:
    """Take the margins of each class.

    >>> exact_auc(np.array([2.0, -1.0]), np.array([1.0]))
    0.75
    """
    first, against = np.sort(first), np.sort(-second)
    below, up_to = (int(against.searchsorted(first, side).sum()) for side in ("left", "right"))
    return (below + up_to) / (2 * len(first) * len(against))


def no_bins() -> Bins:
    return np.zeros(2 * _SIDE + 1, np.int64)


def count_into(bins: Bins, margins: Margins) -> None:
    # Sorted, they are found several times sooner.
    np.add.at(bins, _EDGES.searchsorted(np.sort(margins), "right"), 1)


def binned_auc(first: Bins, second: Bins) -> float:
    against = second[::-1].astype(np.float64)
    up_to = against.cumsum()
    return float((first * (up_to - against / 2)).sum()) / (int(first.sum()) * float(up_to[-1]))
