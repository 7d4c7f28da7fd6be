"""Online bagging: each tree learns each example with a Poisson weight, and the trees vote."""

from random import Random
from typing import Annotated, Any

from msgspec import Meta
from river.utils.random import poisson

from headrace import stored
from headrace.learners.model import Features, RawPrediction
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.growth import TreeParameters
from headrace.learners.tree.hoeffding import HoeffdingTree, TreeState
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.outline import FOREST_DEPTH, Outliner
from headrace.learners.tree.rows import raw_row
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_ERROR_MEMORY = 200


class BaggingParameters(TreeParameters, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    split_cost: Annotated[float, Meta(ge=0, le=1_000)] = 0.5
    """Lower than one tree's, as voting evens out much of what the trees overfit."""


class _Bagging(BaseTreeModel):
    Parameters = BaggingParameters

    def __init__(self, parameters: BaggingParameters, seed: int) -> None:
        self.parameters = parameters
        self.random = Random(seed)
        super().__init__(seed)

    def describe(self) -> dict[str, Any]:
        best = self.trees[self.errors.index(min(self.errors))]
        outliner = Outliner(self.encoder, self.target, prune=self.parameters.prune)
        return super().describe() | {
            "trees": [tree.describe() for tree in self.trees],
            "tree": outliner.outline(best.state.root, FOREST_DEPTH),
        }

    def _replant(self) -> None:
        count = self.parameters.n_models
        size = self.parameters.memory_mb * 2**20 / count
        self.trees = [HoeffdingTree(self.parameters, size, TreeState()) for _ in range(count)]
        self.errors = [0.0] * count

    def _close_gaps(self) -> None:
        places = self.encoder.compact()
        for tree in self.trees:
            tree.renumber(places)

    def _answer(self, x: Features) -> RawPrediction:
        row = raw_row(self.encoder, x)
        guess: RawPrediction = self.target.answer(tree.leaf(row) for tree in self.trees)
        return guess

    def _teach(self, x: Features, lesson: EncodedTarget) -> None:
        row = raw_row(self.encoder, x)
        for index, tree in enumerate(self.trees):
            error = tree.leaf(row).error(lesson)
            self.errors[index] += (error - self.errors[index]) / _ERROR_MEMORY
            # River repeats the example, which would let a split be scored on what it has seen.
            if weight := poisson(1, self.random):
                tree.learn(row, lesson, float(weight))

    def _dump_trees(self) -> stored.trees.Bagging:
        trees = [stored.convert(tree.state, stored.trees.HoeffdingTree) for tree in self.trees]
        return stored.trees.Bagging(trees, list(self.errors), list(self.random.getstate()[1]))

    def _load_trees(self, state: stored.trees.Bagging) -> None:
        for tree, tree_state in zip(self.trees, state.trees, strict=True):
            tree.state = stored.convert(tree_state, TreeState)
        self.errors = list(state.errors)
        self.random.setstate((Random.VERSION, tuple(state.random), None))


class BaggingClassifier(_Bagging):
    target_type = ClassTarget


class BaggingRegressor(_Bagging):
    target_type = NumberTarget
