"""Stable names and summaries for the clusters of `kmeans` and `density`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from math import fsum
from typing import Any

from headrace.learners.model import NOISE, Features


def inherit_names(clusters: int, members: Iterable[int], old_names: Iterable[str]) -> list[str]:
    """Give each cluster the name that most of its members had. The rest get the lowest free.

    >>> inherit_names(3, [0, 0, 1, 2, 2], ["3", "3", "3", "1", "noise"])
    ['3', '2', '1']
    """
    names: dict[int, str] = {}
    for (cluster, name), _ in Counter(zip(members, old_names, strict=False)).most_common():
        if cluster >= 0 and name != NOISE and cluster not in names and name not in names.values():
            names[cluster] = name
    free = (name for name in map(str, count(1)) if name not in names.values())
    return [names.get(cluster) or next(free) for cluster in range(clusters)]


def summaries(rows: Sequence[Features], names: list[str], represented: int) -> list[dict[str, Any]]:
    """Describe each cluster by its rows, which stand for `represented` events together."""
    clusters: dict[str, list[Features]] = {}
    for row, name in zip(rows, names, strict=True):
        if name != NOISE:
            clusters.setdefault(name, []).append(row)
    return [
        {
            "name": name,
            "count": round(len(clusters[name]) * represented / len(rows)),
            "share": len(clusters[name]) / len(rows),
            "centre": _means(clusters[name]),
            "categories": _commonest_values(clusters[name]),
        }
        for name in sorted(clusters, key=int)
    ]


def _means(rows: list[Features]) -> dict[str, float]:
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.numbers.items():
            columns.setdefault(name, []).append(value)
    return {name: fsum(values) / len(values) for name, values in sorted(columns.items())}


def _commonest_values(rows: list[Features]) -> dict[str, str]:
    counts = Counter(cell for row in rows for cell in row.categories.items())
    rarest_first = reversed(counts.most_common())
    return dict(sorted({name: value for (name, value), _ in rarest_first}.items()))
