"""An alert on target leakage, from the check that a file's sample gets."""

from itertools import pairwise

from headrace.features.leakage import describe_leak, find_leaks
from headrace.features.schema import Schema
from headrace.stream.processor.records import Alert
from headrace.stream.processor.state import State

CHECKED_AT = (200, 1_000, 5_000)
"""Counts of learned events."""
_FEWEST_CHANGES = 10
"""While the label has changed less often, any column that drifts may separate the classes."""


def alerts(state: State) -> list[Alert]:
    kinds, target = state.columns.kinds, state.settings.target
    # A replay has warned of its own columns.
    unchecked = {name for name, kind in kinds.items() if kind in ("number", "category")}
    if not (target and unchecked - state.columns.offered):
        return []
    examples = state.examples.decoded()
    labels = [state.target.peek(label) for _, label in examples]
    changes = sum(before != after for before, after in pairwise(labels))
    if changes < _FEWEST_CHANGES and state.counts.learned < CHECKED_AT[-1]:
        return []
    # An example may be from before a column's kind was revised.
    rows = [
        {name: value for name, value in x.numbers.items() if kinds.get(name) == "number"}
        | {name: value for name, value in x.categories.items() if kinds.get(name) == "category"}
        for x, _ in examples
    ]
    schema = Schema(task=state.target.task, columns=kinds)
    told = [each["details"].get("columns") for each in state.history.alerts]
    return [
        Alert("leak", f"{describe_leak(names, target)}, add it to `ignore`", {"columns": names})
        for names in find_leaks(rows, labels, schema)
        if names not in told
    ]
