"""`bagging`: Oza's online bagging. Each Hoeffding tree learns with a Poisson weight."""

from random import Random
from typing import Annotated, Any

from msgspec import Meta
from river.utils.random import poisson

from headrace import stored
from headrace.learners.model import Features
from headrace.learners.tree.growth import TreeParameters
from headrace.learners.tree.hoeffding import HoeffdingTree
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.outline import outline
from headrace.learners.tree.single import HoeffdingModel
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_ERROR_MEMORY = 200


class BaggingParameters(TreeParameters, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    split_cost: Annotated[float, Meta(ge=0, le=1_000)] = 0.5
    """Lower than one tree's, as voting evens out much of what the trees overfit."""


class _Bagging(HoeffdingModel):
    Parameters = BaggingParameters
    parameters: BaggingParameters

    def __init__(self, parameters: BaggingParameters, seed: int) -> None:
        super().__init__(parameters, seed)
        self.random = Random(seed)

    def _describe_trees(self) -> dict[str, Any]:
        best = self.trees[self.errors.index(min(self.errors))]
        top = outline(best.root, self.encoder, self.target, prune=self.parameters.prune)
        return {"trees": [tree.describe() for tree in self.trees], "tree": top}

    def _reset_trees(self) -> None:
        count = self.parameters.n_models
        max_bytes = self.parameters.memory_mb * 2**20 / count
        self.trees = [HoeffdingTree(self.parameters, max_bytes) for _ in range(count)]
        self.errors = [0.0] * count

    def _learn(self, x: Features, target: EncodedTarget) -> None:
        row = self.encoder.encode_unscaled(x)
        for index, tree in enumerate(self.trees):
            error = tree.leaf(row).error(target)
            self.errors[index] += (error - self.errors[index]) / _ERROR_MEMORY
            # River repeats the example, which would let a split be scored on what it has seen.
            if weight := poisson(1, self.random):
                tree.learn(row, target, float(weight))

    def _dump_trees(self) -> stored.trees.Bagging:
        trees = [tree.dump() for tree in self.trees]
        return stored.trees.Bagging(trees, list(self.errors), list(self.random.getstate()[1]))

    def _load_trees(self, state: stored.trees.Bagging) -> None:
        for tree, tree_state in zip(self.trees, state.trees, strict=True):
            tree.load(tree_state)
        self.errors = list(state.errors)
        self.random.setstate((Random.VERSION, tuple(state.random), None))


class BaggingClassifier(_Bagging):
    target_type = ClassTarget


class BaggingRegressor(_Bagging):
    target_type = NumberTarget
