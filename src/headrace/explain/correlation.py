"""Spearman correlations of features, over the whole sample and within its classes."""

from collections import Counter
from statistics import NormalDist
from typing import Any

import numpy as np

from headrace.explain.sample import Array, Sample, ranks
from headrace.features.groups import column_of

STRONG = 0.6
MAX_FEATURES = 300
MAX_PAIRS = 20
_MAX_CLASSES = 10
_VALUES_A_CATEGORY = 5
_SIGNIFICANCE = 0.01
"""The chance that unrelated features show any pair at all, by Bonferroni's correction."""


def correlations(sample: Sample) -> dict[str, Any]:
    """Ranks are used so that an outlier neither makes nor hides a pair."""
    features = _features(sample)
    names, left_out = list(features)[:MAX_FEATURES], max(0, len(features) - MAX_FEATURES)
    if len(names) < 2:
        return {"pairs": [], "pairs_left_out": 0, "features_left_out": 0}
    table = np.column_stack([_values(sample, *features[name]) for name in names])
    counts = Counter(label for label in sample.labels if isinstance(label, str))
    classes = [name for name, _ in counts.most_common(_MAX_CLASSES)]
    groups = [table, *(table[[y == name for y in sample.labels]] for name in classes)]
    tests = len(groups) * len(names) * (len(names) - 1) / 2
    critical_z = -NormalDist().inv_cdf(_SIGNIFICANCE / tests / 2)
    found, strength = np.stack([_spearman(group, critical_z) for group in groups], axis=1)

    strongest = np.triu(strength.max(axis=0), 1)
    pairs: dict[frozenset[str], dict[str, Any]] = {}
    for a, b in sorted(np.argwhere(strongest >= STRONG).tolist(), key=lambda at: -strongest[*at]):
        columns = frozenset(column_of(features[names[at]][0], sample.kinds) for at in (a, b))
        if len(columns) == 2 and columns not in pairs:
            within = np.flatnonzero(strength[1:, a, b] >= STRONG)
            pairs[columns] = {
                "features": [names[a], names[b]],
                "overall": float(found[0, a, b]),
                "within": {classes[c]: float(found[c + 1, a, b]) for c in within},
            }
    return {
        "pairs": list(pairs.values())[:MAX_PAIRS],
        "pairs_left_out": max(0, len(pairs) - MAX_PAIRS),
        "features_left_out": left_out,
    }


def _features(sample: Sample) -> dict[str, tuple[str, str | None]]:
    """Name each number, and each of a category's commonest values, as `column=value`."""
    features: dict[str, tuple[str, str | None]] = {name: (name, None) for name in sample.numbers()}
    taken: Counter[str] = Counter()
    seen = Counter(pair for x in sample.events for pair in x.categories.items())
    for (column, value), _ in seen.most_common():
        taken[column] += 1
        if taken[column] <= _VALUES_A_CATEGORY:
            features[f"{column}={value}"] = column, value
    return features


def _values(sample: Sample, name: str, category: str | None) -> Array:
    if category is None:
        return sample.values(name)
    given = (x.categories.get(name) for x in sample.events)
    return np.array([np.nan if value is None else value == category for value in given], float)


def _spearman(table: Array, critical_z: float) -> Array:
    """Give each pair's correlation, and its absolute value if that is significant, or else 0."""
    known = (~np.isnan(table)).astype(float)
    ranked = np.nan_to_num(np.apply_along_axis(ranks, 0, table))
    both = np.maximum(known.T @ known, 1)
    sums = ranked.T @ known
    spread = (ranked**2).T @ known - sums**2 / both
    spread[spread < 1e-9] = np.inf
    found = np.clip((ranked.T @ ranked - sums * sums.T / both) / np.sqrt(spread * spread.T), -1, 1)
    # A value that nearly all events share says little, so only the events that differ count.
    usual = np.apply_along_axis(_commonest, 0, ranked)
    differing = (known * (ranked != usual)).T @ known
    evidence = np.minimum(both, 4 * np.minimum(differing, differing.T))
    is_significant = found**2 * (evidence - 1) > critical_z**2
    return np.stack([found, np.abs(found) * is_significant])


def _commonest(values: Array) -> Any:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]
