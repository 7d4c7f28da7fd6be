"""An alert on target leakage, from the check that a file's sample gets."""

from headrace.features.schema import Schema
from headrace.stream.processor.records import Alert
from headrace.stream.processor.state import State

CHECKED_AT = (200, 1_000, 5_000)
"""Counts of learned events."""


def alerts(state: State) -> list[Alert]:
    kinds, target = state.columns.kinds, state.settings.target
    # A replay has warned of its own columns.
    unchecked = {name for name, kind in kinds.items() if kind in ("number", "category")}
    if not (target and unchecked - state.columns.offered):
        return []
    from headrace.features.leakage import describe_leak, find_leaks  # pandas is slow to import.

    examples = [(x, state.target.peek(label)) for x, label in state.examples.decoded()]
    rows = [x.numbers | x.categories for x, _ in examples]
    schema = Schema(task=state.target.task, columns=kinds)
    told = [each["details"].get("columns") for each in state.history.alerts]
    return [
        Alert("leak", f"{describe_leak(names, target)}, add it to `ignore`", {"columns": names})
        for names in find_leaks(rows, [y for _, y in examples], schema)
        if names not in told
    ]
