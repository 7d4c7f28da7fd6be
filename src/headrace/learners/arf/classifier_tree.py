"""One of River's compiled Hoeffding trees, kept in step with a stream's inputs and classes."""

from functools import lru_cache
from math import fsum
from typing import Self

from river.forest import ARFClassifier

from headrace import stored
from headrace.learners.arf.base import ForestParameters
from headrace.learners.river_private import NativeTree, dump_native, load_native, native_tree
from headrace.learners.tree.node import Node, joined

_BYTES_PER_GAUSSIAN = 48  # A leaf has one for each class and drawn input.
_BYTES_PER_LEAF = 200
_ROOM_FOR_LEAVES = 16  # A leaf draws fewer inputs if the tree could not hold this many leaves.


class ClassTree:
    def __init__(
        self, native: NativeTree, planted_width: int, drawn: int, width: int, classes: int
    ) -> None:
        self.native = native
        self.planted_width = planted_width
        self.drawn = drawn
        self.width = width
        self.classes = classes
        # The forest calls these for every event, so they lead straight to compiled code.
        self.predict = native.predict_proba_one
        self.learn = native.learn_one

    @classmethod
    def plant(cls, parameters: ForestParameters, width: int, classes: int, seed: int) -> Self:
        affordable = parameters.tree_bytes / (_ROOM_FOR_LEAVES * classes * _BYTES_PER_GAUSSIAN)
        drawn = max(1, round(min(parameters.max_features * width, affordable)))
        native = native_tree(_rivers_forest(parameters, drawn), width, classes, seed)
        return cls(native, width, drawn, width, classes)

    @property
    def leaves(self) -> int:
        return self.native.n_leaves()

    @property
    def depth(self) -> int:
        return max(depth for *_, depth, _ in self.native.nodes())

    def as_nodes(self, weight_of_one: float) -> Node:
        """Copy the tree, to be shown. Children come after their parents in River's list."""
        built: dict[int, Node] = {}
        for index, record in reversed(list(enumerate(self.native.nodes()))):
            input, threshold, left, right, weights, *_ = record
            if input >= 0:
                built[index] = joined(input, threshold, built.pop(left), built.pop(right))
            else:
                sums = {slot: weight for slot, weight in enumerate(weights) if weight > 0}
                total = fsum(sums.values())
                built[index] = Node(round(total / weight_of_one), total, sums)
        return built[0]

    def extend(self, width: int, classes: int) -> None:
        if width > self.width:
            self.native.add_features(width - self.width)
        for _ in range(self.classes, classes):
            self.native.add_class()
        self.width, self.classes = width, classes

    def limit(self, size: float) -> bool:
        leaf = _BYTES_PER_LEAF + self.classes * (self.drawn + 1) * _BYTES_PER_GAUSSIAN
        used = self.leaves * leaf
        if used >= size:
            # No leaf will ever have waited long enough to try a split.
            self.native.set_mutable_parameters(grace_period=1e300, delta=0.5, tau=0.0)
        return used > 2 * size and (self.leaves > 1 or self.drawn > 1)

    def dump(self) -> stored.trees.ClassTree:
        native = dump_native(self.native)
        return stored.trees.ClassTree(
            native, self.planted_width, self.drawn, self.width, self.classes
        )

    @classmethod
    def restore(cls, state: stored.trees.ClassTree) -> Self:
        native = load_native(NativeTree(n_features=1), state.native)
        return cls(native, state.planted_width, state.drawn, state.width, state.classes)


@lru_cache(maxsize=32)
def _rivers_forest(parameters: ForestParameters, drawn: int) -> ARFClassifier:
    """Only a maker of trees, and slow to build."""
    return ARFClassifier(
        n_models=1,
        max_features=drawn,
        grace_period=parameters.grace_period,
        max_depth=parameters.max_depth,
        delta=parameters.delta,
        tau=parameters.tau,
    )
