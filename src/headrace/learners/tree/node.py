"""A decision tree's node: its target statistics, its split, and its buffered examples."""

from collections.abc import Iterator
from math import hypot, isnan, nan
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from headrace.learners.preprocessing.encoding import Row

Table = NDArray[np.float64]
"""For each example its weight, its target's component and value, and its inputs. NaN is missing."""
FIRST_INPUT = 3
"""The columns of a table before the inputs."""

_MEMORY = 1_000  # Means and savings weigh about this many recent examples.


class EncodedTarget(NamedTuple):
    """A target, as a vector that is `value` at `component` and zero elsewhere.

    A class is one-hot, and a number is itself in component 0. The vectors' mean is then the
    class shares or the mean, and their variance is the Gini impurity or the variance.
    """

    component: int
    value: float


class LeafExamples(Struct, gc=False):
    columns: int = FIRST_INPUT
    cells: bytearray = field(default_factory=bytearray)
    fresh: int = 0
    """How many came since the node last looked for a split."""

    def __len__(self) -> int:
        return len(self.cells) // (8 * self.columns)

    def add(self, weight: float, target: EncodedTarget, row: Row) -> None:
        if (new := FIRST_INPUT + len(row) - self.columns) > 0:
            self.replace(np.pad(self.table(), [(0, 0), (0, new)], constant_values=np.nan))
        self.cells += np.array([weight, *target, *row], "<f8").tobytes()
        self.fresh += 1

    def keep_inputs(self, inputs: list[int]) -> None:
        held = [FIRST_INPUT + input for input in inputs if FIRST_INPUT + input < self.columns]
        self.replace(self.table()[:, [*range(FIRST_INPUT), *held]])

    def table(self) -> Table:
        return np.frombuffer(self.cells, "<f8").astype(np.float64).reshape(-1, self.columns)

    def replace(self, table: Table) -> None:
        self.columns, self.cells = table.shape[1], bytearray(table.astype("<f8").tobytes())


class BinarySplit(Struct):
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
    split: BinarySplit | None = None
    fixed_at: int = 0
    """The count at which the split became permanent. Until then it is regrown from `examples`."""
    examples: LeafExamples | None = None
    failed_at: int = 0
    """The count at which its buffer was last full, and gave no split."""

    def add(self, target: EncodedTarget, weight: float) -> None:
        if self.weight > _MEMORY:
            self.weight /= 2
            self.sums = {component: total / 2 for component, total in self.sums.items()}
        self.count += 1
        self.weight += weight
        component, value = target
        self.sums[component] = self.sums.get(component, 0.0) + weight * value

    def error(self, target: EncodedTarget) -> float:
        """Give the squared distance of a target from this node's mean."""
        weight = self.weight or 1.0
        own = self.sums.get(target.component, 0.0) / weight
        length = hypot(*self.sums.values()) / weight
        return (length - own) * (length + own) + (own - target.value) ** 2

    def used_split(self, prune: bool) -> BinarySplit | None:
        split = self.split
        return None if split is None or (prune and split.saving <= 0) else split

    def walk(self, prune: bool = False) -> Iterator[tuple["Node", int]]:
        """Visit this node and those below it, with their depths."""
        stack = [(self, 0)]
        while stack:
            yield (visit := stack.pop())
            if split := visit[0].used_split(prune):
                stack += (split.right, visit[1] + 1), (split.left, visit[1] + 1)


def score_splits(path: list[Node], target: EncodedTarget, prune: bool) -> None:
    """Update the saving of each split on a path, by an example that it has yet to learn."""
    below = path[-1].error(target)
    for node in reversed(path[:-1]):
        split, own = node.split, node.error(target)
        assert split is not None
        unused = prune and split.saving <= 0
        split.saving += own - below - split.saving / _MEMORY
        if unused:
            below = own


def parent_of(input: int, threshold: float, left: Node, right: Node) -> Node:
    """Make the parent of two nodes, to show a tree whose branches keep no counts."""
    sums = dict(left.sums)
    for component, total in right.sums.items():
        sums[component] = sums.get(component, 0.0) + total
    split = BinarySplit(input, threshold, left, right)
    return Node(left.count + right.count, left.weight + right.weight, sums, split)
