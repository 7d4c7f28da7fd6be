"""River's aggregated Mondrian forest, on inputs without units and in bounded memory."""

from math import fsum
from random import Random
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.model import Features, Proba
from headrace.learners.preprocessing.frozen_scaling import ROUNDER
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.mondrian_tree import ClassTree, MondrianTree, NumberTree
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.rows import scaled_row
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_USUAL_ERROR = 0.5  # In deviations of the target.


class MondrianParameters(Struct, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    step: Annotated[float, Meta(gt=0, le=100)] = 1.0
    """How quickly the prunings of a tree that err less gain weight."""
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0


class _Mondrian(BaseTreeModel):
    Parameters = MondrianParameters
    tree_type: ClassVar[type[MondrianTree]]

    def __init__(self, parameters: MondrianParameters, seed: int) -> None:
        self.parameters = parameters
        self.trees: list[Any] = []
        super().__init__(seed)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"trees": [{"leaves": tree.leaves} for tree in self.trees]}

    def _replant(self) -> None:
        self.trees = []

    def _close_gaps(self) -> None:
        if self.encoder.is_mostly_free():
            self.encoder.compact()
            self._replant()

    def _teach(self, x: Features, lesson: EncodedTarget) -> None:
        row, count = scaled_row(self.encoder, x), self.parameters.n_models
        size, step = self.parameters.memory_mb * 2**20 / count, self._step()
        self.trees = [tree for tree in self.trees if not tree.is_swollen(size, len(row))]
        if len(self.trees) < count:
            random = Random(self.seed << 64 | self.learned)
            for _ in range(len(self.trees), count):
                self.trees.append(self.tree_type.plant(len(row), random.getrandbits(64)))
        for tree in self.trees:
            tree.learn(row, lesson, step, size)

    def _step(self) -> float:
        return self.parameters.step

    def _dump_trees(self) -> stored.trees.Mondrian:
        return stored.trees.Mondrian([tree.dump() for tree in self.trees])

    def _load_trees(self, state: stored.trees.Mondrian) -> None:
        self.trees = [self.tree_type.restore(tree) for tree in state.trees]


class MondrianClassifier(_Mondrian):
    target_type = ClassTarget
    tree_type = ClassTree

    def _answer(self, x: Features) -> Proba:
        row, slots = scaled_row(self.encoder, x), list(self.target.slots.values())
        votes = [tree.predict(row, slots) for tree in self.trees]
        shares = list(map(fsum, zip(*votes, strict=True))) or [1.0] * len(slots)
        proba: Proba = self.target.proba(shares)
        return proba


class MondrianRegressor(_Mondrian):
    target_type = NumberTarget
    tree_type = NumberTree

    def _answer(self, x: Features) -> float:
        row = scaled_row(self.encoder, x)
        votes = [tree.predict(row) for tree in self.trees]
        value: float = self.target.value(fsum(votes) / len(votes) if votes else None)
        return value

    def _step(self) -> float:
        """Weigh squared errors against a usual one, whatever the target's units."""
        gauge = self.target.gauge
        deviation = (gauge.scaler.deviation / (gauge.unit or 1.0) + ROUNDER - ROUNDER) or 1.0
        return self.parameters.step / (_USUAL_ERROR * deviation) ** 2
