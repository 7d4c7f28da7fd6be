"""Look in a sample for what would make the scores a lie."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from headrace.features.schema import Schema

_MIN_ROWS = 30
_MAX_ROWS = 2_000
_MAX_COLUMNS = 200
_MAX_TERMS = 4


def audit(events: Sequence[dict[str, Any]], schema: Schema, shuffled: bool) -> list[str]:
    target = schema.target
    labelled = [event for event in events if target in event]
    if target is None or len(labelled) < _MIN_ROWS:
        return []
    labels = pd.Series([event[target] for event in labelled])
    classes = schema.task == "classification"
    if classes:
        labels = pd.Series(pd.factorize(labels.str.casefold())[0])
    if labels.nunique() == 1:
        return [f"every sampled row has the same {target!r}; if the rows are sorted, use --shuffle"]
    warnings = []
    if not shuffled and _is_sorted(labels):
        warnings.append(
            f"the rows are sorted by {target!r}, so repeating the last label scores well and "
            "the scores mislead; use --shuffle"
        )
    step = len(labelled) // _MAX_ROWS + 1
    usable = [name for name, kind in schema.columns.items() if kind in ("number", "category")]
    frame = pd.DataFrame(labelled[::step], columns=usable[:_MAX_COLUMNS])
    labels = labels[::step].reset_index(drop=True)
    numbers = [name for name in frame if schema.columns[str(name)] == "number"]
    leaks = (
        _class_leaks(frame, numbers, labels) if classes else _number_leaks(frame[numbers], labels)
    )
    for names in leaks:
        verb = "together give" if names[1:] else "gives"
        warnings.append(
            f"{' and '.join(map(repr, names))} {verb} {target!r} away; if not known at the time "
            f"of a prediction, use --ignore {shlex.quote(','.join(names))}"
        )
    return warnings


def _is_sorted(labels: "pd.Series[Any]") -> bool:
    # Classes are numbered as they first appear, so any grouping by class rises.
    in_order = labels.is_monotonic_increasing or labels.is_monotonic_decreasing
    return bool(in_order and len(labels) - labels.value_counts().max() >= 5)


def _class_leaks(
    frame: pd.DataFrame, numbers: Sequence[object], labels: "pd.Series[Any]"
) -> Iterator[list[str]]:
    """Find columns whose values, or ranges of values, each go with one class."""
    for name, column in frame.items():
        present = column.notna()
        values, classes = column[present], labels[present].to_numpy()
        if len(values) < max(_MIN_ROWS, len(frame) / 2):
            continue
        counts = np.bincount(classes)
        outside_majority = len(classes) - counts.max()
        codes, distinct = pd.factorize(values, sort=True)
        by_value = classes[np.lexsort((classes, codes))]
        mixed_values = len(np.unique(codes * len(counts) + classes)) - len(distinct)
        few_ranges = np.count_nonzero(np.diff(by_value)) < np.count_nonzero(counts)
        simple = len(distinct) <= len(values) / 10 or (name in numbers and few_ranges)
        if outside_majority >= 10 and not mixed_values and simple:
            yield [str(name)]


def _number_leaks(frame: pd.DataFrame, labels: "pd.Series[Any]") -> Iterator[list[str]]:
    """Find columns that rank rows as the target does, or else a few that add up to it."""
    frame = frame.loc[:, (frame.count() >= 0.9 * len(frame)) & (frame.nunique() > 1)].dropna()
    labels = labels[frame.index]
    if frame.empty or len(frame) < _MIN_ROWS or labels.nunique() < 2:
        return
    with np.errstate(all="ignore"):
        alike = frame.rank().corrwith(labels.rank()).abs() > 0.999
        table = np.column_stack([frame.to_numpy(float), labels.to_numpy(float)])
        table = np.nan_to_num((table - table.mean(axis=0)) / table.std(axis=0))
    if alike.any():
        yield from ([str(name)] for name in frame.columns[alike])
    elif len(frame) >= 3 * frame.shape[1]:
        features, target = table[:, :-1], table[:, -1]
        weights = np.linalg.lstsq(features, target)[0]
        terms = frame.columns[np.abs(weights) > 0.01]
        if np.mean((features @ weights - target) ** 2) < 1e-6 and 0 < len(terms) <= _MAX_TERMS:
            yield list(terms)
