"""A node of a decision tree: what reached it, how it splits, and whether the split pays."""

from collections.abc import Iterator
from math import hypot, isnan, nan
from typing import NamedTuple

from msgspec import Struct

from headrace.learners.preprocessing.encoding import Row
from headrace.learners.tree.examples import Examples

_MEMORY = 1_000  # Means and savings weigh about this many recent examples.


class EncodedTarget(NamedTuple):
    """A target, as a vector that is `amount` in one slot and zero in the others.

    A class is a one in its own slot, and a number is itself in slot 0. The vectors' mean is
    then the class shares or the mean, and their variance is the Gini impurity or the variance.
    """

    slot: int
    amount: float


class Split(Struct):
    input: int
    threshold: float
    """Infinite if the split only asks whether the input is present."""
    left: "Node"
    right: "Node"
    slack: float = 0.0
    """Keeps a value that is on the threshold to its left, however its units make it round."""
    missing_left: bool = False
    saving: float = 0.0
    """How much less squared error this subtree has made than a leaf would have."""

    def child(self, row: Row) -> "Node":
        value = row[self.input] if self.input < len(row) else nan
        if value <= self.threshold + self.slack or (self.missing_left and isnan(value)):
            return self.left
        return self.right


class Node(Struct):
    count: int = 0
    weight: float = 0.0
    sums: dict[int, float] = {}
    split: Split | None = None
    settled_at: int = 0
    """The count at which the split was settled. Until then it is regrown from `examples`."""
    examples: Examples | None = None
    failed_at: int = 0
    """The count at which it last held all the examples it may, and found no split."""

    def add(self, lesson: EncodedTarget, weight: float) -> None:
        if self.weight > _MEMORY:
            self.weight /= 2
            self.sums = {slot: total / 2 for slot, total in self.sums.items()}
        self.count += 1
        self.weight += weight
        self.sums[lesson.slot] = self.sums.get(lesson.slot, 0.0) + weight * lesson.amount

    def error(self, lesson: EncodedTarget) -> float:
        """Give the squared distance of a target from this node's mean."""
        weight = self.weight or 1.0
        own = self.sums.get(lesson.slot, 0.0) / weight
        length = hypot(*self.sums.values()) / weight
        return (length - own) * (length + own) + (own - lesson.amount) ** 2

    def used_split(self, prune: bool) -> Split | None:
        split = self.split
        return None if split is None or (prune and split.saving <= 0) else split

    def walk(self, prune: bool = False) -> Iterator[tuple["Node", int]]:
        """Visit this node and those below it, with their depths."""
        stack = [(self, 0)]
        while stack:
            yield (visit := stack.pop())
            if split := visit[0].used_split(prune):
                stack += (split.right, visit[1] + 1), (split.left, visit[1] + 1)


def credit_splits(path: list[Node], lesson: EncodedTarget, prune: bool) -> None:
    """Score each split on the way to a leaf, by an example that it has yet to learn."""
    below = path[-1].error(lesson)
    for node in reversed(path[:-1]):
        split, own = node.split, node.error(lesson)
        assert split is not None
        unused = prune and split.saving <= 0
        split.saving += own - below - split.saving / _MEMORY
        if unused:
            below = own


def joined(input: int, threshold: float, left: Node, right: Node) -> Node:
    """Make the parent of two nodes, for a tree whose branches keep no counts."""
    sums = dict(left.sums)
    for slot, total in right.sums.items():
        sums[slot] = sums.get(slot, 0.0) + total
    split = Split(input, threshold, left, right)
    return Node(left.count + right.count, left.weight + right.weight, sums, split)
