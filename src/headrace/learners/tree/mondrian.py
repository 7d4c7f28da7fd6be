"""`mondrian`: an aggregated Mondrian forest of River's compiled trees, in bounded memory."""

from abc import abstractmethod
from collections.abc import Set
from math import fsum
from random import Random
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.model import Features
from headrace.learners.river_private import (
    NativeMondrianClassifier,
    NativeMondrianRegressor,
    dump_native,
    load_native,
)
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.targets import ClassTarget, NumberTarget

Point = dict[int, float]

_USUAL_ERROR = 0.5  # In deviations of the target.
_BYTES_PER_NODE = 200  # Beside a range for each input and a count for each class.
_AGGREGATE, _SPLIT_PURE = True, False  # River's defaults.


class MondrianParameters(Struct, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    step: Annotated[float, Meta(gt=0, le=100)] = 1.0
    """How quickly the prunings of a tree that err less gain weight."""
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0


class MondrianTree:
    """A compiled tree, with the counts that River's wrapper would keep for it."""

    def __init__(self, native: Any, width: int, classes: int = 1, learned: int = 0) -> None:
        self.native, self.classes, self.learned = native, classes, learned
        # The compiled tree adds new inputs to both of these.
        self.names = list(range(width))
        self.indices = {name: name for name in self.names}

    def max_nodes(self, max_bytes: float, width: int) -> int:
        return max(int(max_bytes / (_BYTES_PER_NODE + 16 * width + 8 * self.classes)), 1)

    def learn(self, point: Point, y: float, max_bytes: float, *settings: float) -> None:
        limit = self.max_nodes(max_bytes, len(point))
        self.native.learn_one_mapping(
            point, self.indices, self.names, y, self.learned, *settings, limit
        )
        self.learned += 1

    def dump(self) -> stored.trees.MondrianTree:
        native = dump_native(self.native)
        return stored.trees.MondrianTree(native, len(self.names), self.classes, self.learned)


class _MondrianForest(BaseTreeModel):
    Parameters = MondrianParameters
    parameters: MondrianParameters

    def retire(self, names: Set[str]) -> None:
        super().retire(names)
        if self.encoder.is_mostly_free():
            self.encoder.compact()
            self._reset_trees()

    def describe(self) -> dict[str, Any]:
        trees = [{"leaves": (tree.native.n_nodes() + 1) // 2} for tree in self.trees]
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
        trees = [t for t in self.trees if t.native.n_nodes() <= 2 * t.max_nodes(max_bytes, width)]
        if len(trees) < count:
            random = Random(self.seed << 64 | self.learned)
            for _ in range(len(trees), count):
                trees.append(MondrianTree(self._new_native(width, random.getrandbits(64)), width))
        self.trees = trees
        self._learn_point(point, target, max_bytes)

    def _dump_trees(self) -> stored.trees.Mondrian:
        return stored.trees.Mondrian([tree.dump() for tree in self.trees])

    def _load_trees(self, state: stored.trees.Mondrian) -> None:
        for tree in state.trees:
            native = load_native(self._new_native(1, 0), tree.native)
            self.trees.append(MondrianTree(native, tree.width, tree.classes, tree.learned))

    @abstractmethod
    def _new_native(self, width: int, seed: int) -> Any: ...

    @abstractmethod
    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None: ...


class MondrianClassifier(_MondrianForest):
    target_type = ClassTarget

    def _new_native(self, width: int, seed: int) -> NativeMondrianClassifier:
        return NativeMondrianClassifier(width, 1, seed)

    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None:
        for tree in self.trees:
            while tree.classes <= target.component:
                tree.native.add_class()
                tree.classes += 1
            settings = self.parameters.step, _AGGREGATE, _dirichlet(tree), _SPLIT_PURE
            tree.learn(point, target.component, max_bytes, *settings)

    def _predict(self, x: Features) -> Any:
        point, classes, votes = self._point(x), list(self.target.indices.values()), []
        for tree in self.trees:
            known = classes[: tree.classes]
            shares = tree.native.predict_proba_mapping(
                point, tree.indices, known, known, _dirichlet(tree), _AGGREGATE
            )
            votes.append([*shares.values(), *[0.0] * (len(classes) - len(known))])
        return self.target.decode(list(map(fsum, zip(*votes, strict=True))))


class MondrianRegressor(_MondrianForest):
    target_type = NumberTarget

    def _new_native(self, width: int, seed: int) -> NativeMondrianRegressor:
        return NativeMondrianRegressor(width, seed)

    def _learn_point(self, point: Point, target: EncodedTarget, max_bytes: float) -> None:
        # Weigh squared errors against a usual one, whatever the target's units.
        step = self.parameters.step / (_USUAL_ERROR * self.target.deviation()) ** 2
        for tree in self.trees:
            tree.learn(point, target.value, max_bytes, step, _AGGREGATE)

    def _predict(self, x: Features) -> Any:
        point = self._point(x)
        votes = [t.native.predict_mapping(point, t.indices, _AGGREGATE) for t in self.trees]
        return self.target.decode(votes)


def _dirichlet(tree: MondrianTree) -> float:
    """Spread one example over the classes. River's half for each would drown a small leaf."""
    return 1 / max(tree.classes, 2)
