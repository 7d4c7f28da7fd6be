"""What a stream's columns mean."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from headrace.learners.model import Task

Kind = Literal["number", "category", "text", "time", "id", "ignored"]
FEATURE_KINDS: frozenset[Kind] = frozenset({"number", "category", "text", "time"})

MAX_COLUMNS = 10_000
MAX_EVENT_BYTES = 900_000
"""An event and its headers must fit in the 1 MB that a Kafka broker takes by default."""

_MAX_NUMBERED_CLASSES = 20
_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0*")


class Schema(Struct, frozen=True, kw_only=True):
    """The target, the task and the kind of every other column."""

    target: str | None = None
    task: Task | None = None
    id: str | None = None
    """The column that the user named as each event's unique id."""
    columns: dict[str, Kind] = {}


def class_name(value: str | float | bool) -> str:
    """Spell a label or a category one way, however it was typed.

    >>> [class_name(value) for value in (1, 1.0, " 1.0 ", "007", True)]
    ['1', '1', '1', '007', 'true']
    """
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    whole = _WHOLE_DECIMAL.fullmatch(text) if "." in text else None
    return whole[1] if whole else text


def task_for_numbers(labels: Sequence[float]) -> Task:
    """Tell numbered classes from quantities.

    >>> task_for_numbers([0, 1, 1]), task_for_numbers([300_000]), task_for_numbers([1, 2.5])
    ('classification', 'regression', 'regression')
    >>> task_for_numbers([200, 404] * 20)
    'classification'
    """
    distinct = set(labels)
    if len(distinct) > _MAX_NUMBERED_CLASSES or any(label % 1 for label in distinct):
        return "regression"
    small = all(abs(label) <= _MAX_NUMBERED_CLASSES for label in distinct)
    repeated = len(distinct) > 1 and len(labels) >= 10 * len(distinct)
    return "classification" if small or repeated else "regression"
