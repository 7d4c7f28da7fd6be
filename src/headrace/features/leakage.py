"""Finding target leakage in a sample: columns that give the target away."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from headrace.features.schema import Schema

MIN_ROWS = 30
_MAX_ROWS = 2_000
_MAX_COLUMNS = 200
_MAX_TERMS = 4


def find_leaks(
    rows: Sequence[dict[str, Any]], labels: Sequence[Any], schema: Schema
) -> list[list[str]]:
    """List each column, or each few together, from which the labels follow."""
    if len(rows) < MIN_ROWS:
        return []
    step = len(rows) // _MAX_ROWS + 1
    usable = [name for name, kind in schema.columns.items() if kind in ("number", "category")]
    frame = pd.DataFrame(rows[::step], columns=usable[:_MAX_COLUMNS])
    target = pd.Series(labels[::step])
    numbers = [name for name in frame if schema.columns[str(name)] == "number"]
    if schema.task == "classification":
        return list(_class_leaks(frame, numbers, pd.Series(pd.factorize(target)[0])))
    return list(_number_leaks(frame[numbers], target))


def describe_leak(names: Sequence[str], target: str | None) -> str:
    verb = "together give" if names[1:] else "gives"
    subject = " and ".join(map(repr, names))
    return f"{subject} {verb} {target!r} away; if not known at the time of a prediction"


def _class_leaks(
    frame: pd.DataFrame, numbers: Sequence[object], labels: "pd.Series[Any]"
) -> Iterator[list[str]]:
    """Find columns whose values, or ranges of values, each go with one class."""
    for name, column in frame.items():
        present = column.notna()
        values, classes = column[present], labels[present].to_numpy()
        if len(values) < max(MIN_ROWS, len(frame) / 2):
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
    if frame.empty or len(frame) < MIN_ROWS or labels.nunique() < 2:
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
