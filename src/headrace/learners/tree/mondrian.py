"""`mondrian`: an aggregated Mondrian forest of River's compiled trees, in bounded memory."""

from abc import abstractmethod
from collections.abc import Set
from math import fsum
from random import Random
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.model import Features
from headrace.learners.river_private import MondrianTree, Point
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_USUAL_ERROR = 0.5  # In deviations of the target.


class MondrianParameters(Struct, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    step: Annotated[float, Meta(gt=0, le=100)] = 1.0
    """How quickly the prunings of a tree that err less gain weight."""
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0


class _MondrianForest(BaseTreeModel):
    Parameters = MondrianParameters
    parameters: MondrianParameters
    classifies: bool

    def retire(self, names: Set[str]) -> None:
        super().retire(names)
        if self.encoder.is_mostly_free():
            self.encoder.compact()
            self._reset_trees()

    def describe(self) -> dict[str, Any]:
        trees = [{"leaves": (tree.n_nodes + 1) // 2} for tree in self.trees]
        return super().describe() | {"trees": trees}

    def _reset_trees(self) -> None:
        self.trees: list[MondrianTree] = []

    def _point(self, x: Features) -> Point:
        """Scale the numbers, as a Mondrian tree splits inputs in proportion to their range."""
        return dict(enumerate(self.encoder.drop_redundant(self.encoder.encode(x, 0.0), 0.0)))

    def _learn(self, x: Features, target: EncodedTarget) -> None:
        point, count = self._point(x), self.parameters.n_models
        width, max_bytes = len(point), self.parameters.memory_mb * 2**20 / count
        # New inputs or classes can take a full tree far beyond its share of memory.
        trees = [t for t in self.trees if t.n_nodes <= 2 * t.max_nodes(max_bytes, width)]
        if len(trees) < count:
            random = Random(self.seed << 64 | self.learned)
            for _ in range(len(trees), count):
                trees.append(MondrianTree(self.classifies, width, random.getrandbits(64)))
        self.trees = trees
        self._learn_point(point, target, max_bytes)

    def _dump_trees(self) -> stored.trees.Mondrian:
        return stored.trees.Mondrian([tree.dump() for tree in self.trees])

    def _load_trees(self, state: stored.trees.Mondrian) -> None:
        self.trees = [MondrianTree.restore(tree, self.classifies) for tree in state.trees]

    @abstractmethod
    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None: ...


class MondrianClassifier(_MondrianForest):
    target_type, classifies = ClassTarget, True

    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None:
        for tree in self.trees:
            tree.learn_class(point, target.component, max_bytes, self.parameters.step)

    def _predict(self, x: Features) -> Any:
        point, classes = self._point(x), list(self.target.indices.values())
        votes = [tree.predict_proba(point, classes) for tree in self.trees]
        return self.target.decode(list(map(fsum, zip(*votes, strict=True))))


class MondrianRegressor(_MondrianForest):
    target_type, classifies = NumberTarget, False

    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None:
        # Weigh squared errors against a usual one, whatever the target's units.
        step = self.parameters.step / (_USUAL_ERROR * self.target.deviation()) ** 2
        for tree in self.trees:
            tree.learn_number(point, target.value, max_bytes, step)

    def _predict(self, x: Features) -> Any:
        point = self._point(x)
        return self.target.decode([tree.predict_number(point) for tree in self.trees])
