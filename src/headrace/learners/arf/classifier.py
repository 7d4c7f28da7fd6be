"""The adaptive random forest classifier, on the compiled trees of River's `ARFClassifier`."""

from collections.abc import Sequence, Set
from math import nan
from operator import mul
from typing import Any

from headrace import stored
from headrace.learners.arf.base import AdaptiveRandomForest
from headrace.learners.model import Features
from headrace.learners.preprocessing.encoding import Row
from headrace.learners.river_private import BYTES_PER_GAUSSIAN, ClassificationTree
from headrace.learners.tree.targets import ClassTarget

_VOTE_EXPONENT = 4  # A tree's vote weighs its recent accuracy to this power.
_MIN_LEAVES = 16  # A leaf draws fewer inputs if the tree could not hold this many leaves.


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
        self._load_forest(state, lambda tree: ClassificationTree.restore(tree, self.parameters))

    @property
    def _classes(self) -> int:
        return max(len(self.target.indices), 2)  # A compiled tree needs two.

    def _new_tree(self) -> ClassificationTree:
        parameters, width, classes = self.parameters, self.width, self._classes
        affordable = parameters.tree_bytes / (_MIN_LEAVES * classes * BYTES_PER_GAUSSIAN)
        drawn = max(1, round(min(parameters.max_features * width, affordable)))
        seed = self.random.getrandbits(64)
        return ClassificationTree.new(width, drawn, classes, parameters, seed)

    def _extend(self) -> None:
        super()._extend()
        for tree in self.trees():
            tree.extend(self.width, self._classes)

    def _encode(self, x: Features) -> Row:
        return self.encoder.encode(x, missing=nan)

    def _combine(self, votes: list[list[float]]) -> Any:
        weights = [(1 - member.error) ** _VOTE_EXPONENT for member in self.members[:-1]]
        by_class = zip(*votes, strict=True)
        return self.target.decode([sum(map(mul, weights, shares)) for shares in by_class])

    def _score(self, votes: list[list[float]], y: str) -> tuple[int, Sequence[float]]:
        index = self.target.indices[y]
        return index, [(own := p[index]) < 0.5 and (own < max(p) or not own) for p in votes]
