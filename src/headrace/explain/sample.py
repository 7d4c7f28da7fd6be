"""The learned events that a stream keeps, from all its shards, ready to be examined."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.features.groups import FeatureGroups, feature_groups
from headrace.features.schema import Kind
from headrace.learners.model import Features
from headrace.stream.processor.report import model_sets_of
from headrace.stream.processor.sample import MAX_EXAMPLES
from headrace.stream.processor.state import State

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    events: list[Features]
    labels: list[Any]
    kinds: dict[str, Kind]

    @classmethod
    def of(cls, states: Sequence[State]) -> "Sample":
        model_sets = model_sets_of(states)
        pairs = [
            (x, state.target.peek(label))
            for state in states
            if state.model_set in model_sets
            for x, label in state.examples.decoded()
        ]
        pairs = pairs[:: (len(pairs) - 1) // MAX_EXAMPLES + 1 or 1]
        kinds = {name: kind for state in states for name, kind in state.columns.kinds.items()}
        return cls([x for x, _ in pairs], [y for _, y in pairs], kinds)

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def feature_groups(self) -> list[FeatureGroups]:
        return [feature_groups(x, self.kinds) for x in self.events]

    @cached_property
    def columns(self) -> list[str]:
        """In the user's order."""
        present = dict.fromkeys(name for each in self.feature_groups for name in each)
        return list({name: None for name in self.kinds if name in present} | present)

    def numbers(self) -> list[str]:
        """Name the number features, those that are most often present first."""
        counts = Counter(name for x in self.events for name in x.numbers)
        return [name for name, _ in counts.most_common()]

    def values(self, number: str) -> Array:
        """A missing value is NaN."""
        return np.array([x.numbers.get(number, np.nan) for x in self.events])


def ranks(values: Array) -> Array:
    """Rank values from -0.5 to 0.5. Equals share a rank, and NaN stays.

    >>> ranks(np.array([7.0, 1e9, np.nan, 7.0, -1.0]))
    array([ 0.   ,  0.375,    nan,  0.   , -0.375])
    """
    ordered = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.where(np.isnan(values), np.nan, places / max(1, 2 * len(ordered)) - 0.5)
