"""Inspecting models with no target: a map of the clusters, and the most anomalous events."""

from collections.abc import Sequence
from heapq import nlargest
from typing import Any

import numpy as np

from headrace.explain import reasons
from headrace.explain.sample import Array, Sample
from headrace.stream.processor.metrics.unsupervised import UnsupervisedMetrics
from headrace.stream.processor.predictor import Predictor

MAX_STRANGEST = 8
MAX_SCORES = 1_000
_MAX_NUMBERS = 200
_FIELDS_SHOWN = 12
_REASONS = 3
_EXCERPT = 80
_TAILS = (0.01, 0.99)


def cluster_map(sample: Sample, clusters: Sequence[Any]) -> dict[str, Any] | None:
    """Place each event by its two number columns, or by the two leading components of more."""
    names = sample.numbers()[:_MAX_NUMBERS]
    if not names:
        return None
    table = np.column_stack([sample.values(name) for name in names])
    if len(names) > 2:
        table, names = _components(table), ["component 1", "component 2"]
    elif len(names) == 1:
        table, names = np.column_stack([table, np.arange(len(table))]), [*names, "order"]
    points = [
        [*place.tolist(), cluster]
        for place, cluster in zip(table, clusters, strict=True)
        if cluster is not None and not np.isnan(place).any()
    ]
    return {"axes": names, "points": points}


def anomalies(
    predictor: Predictor,
    name: str,
    sample: Sample,
    scores: Sequence[Any],
    metrics: UnsupervisedMetrics,
) -> dict[str, Any]:
    """`recent` were given as the events came. The sample is scored as the model now stands."""
    rated = [row for row, score in enumerate(scores) if score is not None]
    strangest = []
    for row in nlargest(MAX_STRANGEST, rated, key=scores.__getitem__):
        x = sample.events[row]
        why = reasons.why(predictor, name, x, scores[row], _REASONS)
        texts = {column: text[:_EXCERPT] for column, text in x.texts.items()}
        fields: dict[str, Any] = {**x.numbers, **x.categories, **texts}
        shown = dict.fromkeys([*(column for column, _ in why if column in fields), *fields])
        features = {column: fields[column] for column in list(shown)[:_FIELDS_SHOWN]}
        strangest.append({"score": scores[row], "features": features, "why": why})
    return {"recent": list(metrics.recent)[-MAX_SCORES:], "strangest": strangest}


def _components(table: Array) -> Array:
    """PCA of standardised columns. Outliers are clipped, so that one event is not an axis."""
    low, high = np.nanquantile(table, _TAILS, axis=0, method="nearest")
    clipped = np.clip(table, low - (high - low) / 2, high + (high - low) / 2)
    spread = np.nanstd(clipped, axis=0)
    scaled = np.nan_to_num((clipped - np.nanmean(clipped, axis=0)) / np.where(spread, spread, 1))
    axes = np.linalg.eigh(scaled.T @ scaled)[1][:, :-3:-1]
    # An axis's sign is arbitrary, and should not flip the picture from one look to the next.
    places: Array = scaled @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]]))
    return places
