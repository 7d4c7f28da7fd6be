"""Warnings about a table's sample: a sorted target, and target leakage."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from headrace.features.leakage import MIN_ROWS, describe_leak, find_leaks
from headrace.features.schema import Schema
from headrace.learners.class_names import class_key


def audit(events: Sequence[dict[str, Any]], schema: Schema, shuffled: bool) -> list[str]:
    target = schema.target
    labelled = [event for event in events if target in event]
    if target is None or len(labelled) < MIN_ROWS:
        return []
    labels = [event[target] for event in labelled]
    if schema.task == "classification":
        # Classes are numbered as they first appear, so any grouping by class rises.
        codes: dict[str, int] = {}
        labels = [codes.setdefault(class_key(label), len(codes)) for label in labels]
    minority = len(labels) - max(Counter(labels).values())
    if not minority:
        return [f"every sampled row has the same {target!r}; if the rows are sorted, use --shuffle"]
    warnings = []
    if not shuffled and minority >= 5 and sorted(labels) in (labels, labels[::-1]):
        warnings.append(
            f"the rows are sorted by {target!r}, so repeating the last label scores well and "
            "the scores mislead; use --shuffle"
        )
    return warnings + [
        f"{describe_leak(names, target)}, use --ignore {shlex.quote(','.join(names))}"
        for names in find_leaks(labelled, labels, schema)
    ]
