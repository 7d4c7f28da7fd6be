"""Picking the largest weights of a model, for explanations and descriptions."""

from collections.abc import Mapping
from heapq import nlargest

Reasons = list[tuple[str, float]]

SHOWN = 20
"""How many words or coefficients a description lists for a class."""


def top_weights(weights: Mapping[str, float], limit: int) -> Reasons:
    """Pick the largest weights of either sign.

    >>> top_weights({"a": 0.1, "b": -2.0, "c": 0.0, "d": 1.0}, 2)
    [('b', -2.0), ('d', 1.0)]
    """
    weighty = (pair for pair in weights.items() if pair[1])
    return nlargest(limit, weighty, key=lambda pair: abs(pair[1]))


def top_positive(weights: Mapping[str, float]) -> dict[str, float]:
    """Pick the largest positive weights, for a description. Ties are broken by name."""
    positive = {name: weights[name] for name in sorted(weights) if weights[name] > 0}
    return dict(top_weights(positive, SHOWN))


def runner_up(proba: Mapping[str, float] | None, label: str) -> str | None:
    """Give the likeliest class other than `label`, if the model knows both."""
    if not proba or label not in proba:
        return None
    return max((other for other in proba if other != label), key=proba.__getitem__, default=None)
