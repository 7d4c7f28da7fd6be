"""The adaptive random forest classifier, on the compiled trees of River's `ARFClassifier`."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from math import fsum, nan
from operator import mul
from random import Random
from typing import Any

from headrace import stored
from headrace.learners.arf.base import AdaptiveRandomForest
from headrace.learners.model import Features
from headrace.learners.preprocessing.encoding import Row
from headrace.learners.river_private import NativeTree, dump_native, load_native
from headrace.learners.tree.node import Node, parent_of
from headrace.learners.tree.targets import ClassTarget

_SHARPNESS = 4  # A tree's vote weighs its recent accuracy to this power.
_BYTES_PER_GAUSSIAN = 48  # A leaf has one for each class and drawn input.
_BYTES_PER_LEAF = 200
_MIN_LEAVES = 16  # A leaf draws fewer inputs if the tree could not hold this many leaves.


@dataclass
class ClassificationTree:
    """A compiled Hoeffding tree, kept in step with the stream's inputs and classes."""

    native: NativeTree
    initial_width: int
    drawn: int
    width: int
    classes: int
    mean_weight: float

    def __post_init__(self) -> None:
        # The forest calls these for every event, so they lead straight to compiled code.
        self.predict: Callable[[Row], list[float]] = self.native.predict_proba_one
        self.learn: Callable[[Row, int, float], None] = self.native.learn_one

    def leaf_depths(self) -> list[int]:
        return [depth for input, *_, depth, _ in self.native.nodes() if input < 0]

    def as_nodes(self) -> Node:
        records = self.native.nodes()

        def node(index: int) -> Node:
            input, threshold, left, right, weights, *_ = records[index]
            if input >= 0:
                return parent_of(input, threshold, node(left), node(right))
            sums = {label: weight for label, weight in enumerate(weights) if weight > 0}
            total = fsum(sums.values())
            return Node(round(total / self.mean_weight), total, sums)

        return node(0)

    def extend(self, width: int, classes: int) -> None:
        if width > self.width:
            self.native.add_features(width - self.width)
        for _ in range(self.classes, classes):
            self.native.add_class()
        self.width, self.classes = width, classes

    def limit(self, max_bytes: float) -> bool:
        leaves = self.native.n_leaves()
        used = leaves * (_BYTES_PER_LEAF + self.classes * (self.drawn + 1) * _BYTES_PER_GAUSSIAN)
        if used >= max_bytes:
            # No leaf will ever have waited long enough to try a split.
            self.native.set_mutable_parameters(grace_period=1e300, delta=0.5, tau=0.0)
        return used > 2 * max_bytes and (leaves > 1 or self.drawn > 1)

    def dump(self) -> stored.trees.ClassificationTree:
        shape = self.initial_width, self.drawn, self.width, self.classes
        return stored.trees.ClassificationTree(dump_native(self.native), *shape)


class ForestClassifier(AdaptiveRandomForest[ClassificationTree]):
    target_type = ClassTarget

    def learn(self, x: Features, y: str) -> None:
        if y not in self.target.indices:
            self.target.update(y)
            self._last = None
            if not self.members:
                self._reset()
            self._extend()
        super().learn(x, y)

    def retire(self, names: Set[str]) -> None:
        super().retire(names)
        if self.encoder.is_mostly_free():
            self.encoder.compact()
            self._reset()

    def describe(self) -> dict[str, Any]:
        return {"classes": list(self.target.indices)} | super().describe()

    def dump(self) -> stored.models.ForestClassifier:
        return stored.models.ForestClassifier(list(self.target.indices), *self._dump_forest())

    def load(self, state: stored.models.ForestClassifier) -> None:
        self.target = ClassTarget({label: index for index, label in enumerate(state.classes)})
        self._load_forest(state, self._load_tree)

    @property
    def _classes(self) -> int:
        return max(len(self.target.indices), 2)  # A compiled tree needs two.

    def _new_tree(self) -> ClassificationTree:
        parameters, width, classes = self.parameters, self.width, self._classes
        affordable = parameters.tree_bytes / (_MIN_LEAVES * classes * _BYTES_PER_GAUSSIAN)
        drawn = max(1, round(min(parameters.max_features * width, affordable)))
        native = NativeTree(
            n_features=width,
            n_classes=classes,
            max_features=drawn,
            grace_period=parameters.grace_period,
            max_depth=parameters.max_depth,
            delta=parameters.delta,
            tau=parameters.tau,
            seed=Random(self.random.getrandbits(64)).getrandbits(64),  # As River derives it.
        )
        return ClassificationTree(native, width, drawn, width, classes, parameters.lambda_value)

    def _load_tree(self, state: stored.trees.ClassificationTree) -> ClassificationTree:
        native = load_native(NativeTree(n_features=1), state.native)
        shape = state.initial_width, state.drawn, state.width, state.classes
        return ClassificationTree(native, *shape, self.parameters.lambda_value)

    def _extend(self) -> None:
        super()._extend()
        for tree in self.trees():
            tree.extend(self.width, self._classes)

    def _encode(self, x: Features) -> Row:
        return self.encoder.encode(x, missing=nan)

    def _combine(self, votes: list[list[float]]) -> Any:
        weights = [(1 - member.error) ** _SHARPNESS for member in self.members[:-1]]
        by_class = zip(*votes, strict=True)
        return self.target.decode([sum(map(mul, weights, shares)) for shares in by_class])

    def _score(self, votes: list[list[float]], y: str) -> tuple[int, Sequence[float]]:
        index = self.target.indices[y]
        return index, [(own := p[index]) < 0.5 and (own < max(p) or not own) for p in votes]
