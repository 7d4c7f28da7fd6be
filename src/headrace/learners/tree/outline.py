"""The top of a tree in the user's terms, as nested dictionaries."""

from math import inf
from typing import Any

from headrace.learners.preprocessing.encoding import Encoder
from headrace.learners.tree.node import Node, Split
from headrace.learners.tree.targets import Target

FOREST_DEPTH = 4
"""A forest shows its best tree down to this depth."""


class Outliner:
    def __init__(
        self, encoder: Encoder, target: Target, *, readings: bool = False, prune: bool = False
    ) -> None:
        """`readings` says that thresholds are on the columns' gauges, not in their units."""
        self.target, self.readings, self.prune = target, readings, prune
        self.retired = set(encoder.free)
        self.numbers = {c.index: (name, c.gauge) for name, c in encoder.numbers.items()}
        self.outcomes = {c.index: name for name, c in encoder.categories.items()}
        self.indicators = {
            index: {"feature": name, "equals": value}
            for name, category in encoder.categories.items()
            for value, index in category.indicators.items()
        }

    def outline(self, node: Node, depth: int) -> dict[str, Any]:
        shown = {"count": node.count} | (self.target.describe(node) if node.weight else {})
        split = node.used_split(self.prune)
        if split is None:
            return shown
        shown = self._test(split) | shown
        if not depth:
            return shown | {"more": True}
        left, right = split.left, split.right
        if "equals" in shown:  # An indicator is above its threshold where the value is equal.
            left, right = right, left
        return shown | {
            "left": self.outline(left, depth - 1),
            "right": self.outline(right, depth - 1),
        }

    def _test(self, split: Split) -> dict[str, Any]:
        if split.input in self.retired:
            return {"feature": "(retired)", "test": "a column that no longer comes"}
        if split.threshold == inf:
            name = self._column(split.input)
            return {"feature": name, "test": f"{name} is present", "missing": "right"}
        if split.input in self.indicators:
            return self.indicators[split.input]
        if split.input in self.outcomes:
            name = self.outcomes[split.input]
            return {"feature": name, "test": f"{name} is a value with a low mean outcome"}
        name, gauge = self.numbers[split.input]
        threshold = gauge.value(split.threshold) if self.readings else split.threshold
        return {"feature": name, "threshold": threshold}

    def _column(self, input: int) -> str:
        if input in self.indicators:
            return self.indicators[input]["feature"]
        return self.outcomes[input] if input in self.outcomes else self.numbers[input][0]
