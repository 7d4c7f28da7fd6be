"""One pruned Hoeffding tree, small enough to read."""

from typing import Any

from headrace import stored
from headrace.learners.model import Features, RawPrediction
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.growth import TreeParameters
from headrace.learners.tree.hoeffding import HoeffdingTree, TreeState
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.outline import Outliner
from headrace.learners.tree.rows import raw_row
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_SHOWN_DEPTH = 6


class _Tree(BaseTreeModel):
    Parameters = TreeParameters

    def __init__(self, parameters: TreeParameters, seed: int) -> None:
        self.parameters = parameters
        super().__init__(seed)

    def describe(self) -> dict[str, Any]:
        outliner = Outliner(self.encoder, self.target, prune=self.parameters.prune)
        outline = outliner.outline(self.tree.state.root, _SHOWN_DEPTH)
        return super().describe() | self.tree.describe() | {"tree": outline}

    def _replant(self) -> None:
        self.tree = HoeffdingTree(self.parameters, self.parameters.memory_mb * 2**20, TreeState())

    def _close_gaps(self) -> None:
        self.tree.renumber(self.encoder.compact())

    def _answer(self, x: Features) -> RawPrediction:
        guess: RawPrediction = self.target.answer([self.tree.leaf(raw_row(self.encoder, x))])
        return guess

    def _teach(self, x: Features, lesson: EncodedTarget) -> None:
        self.tree.learn(raw_row(self.encoder, x), lesson, 1.0)

    def _dump_trees(self) -> stored.trees.HoeffdingTree:
        return stored.convert(self.tree.state, stored.trees.HoeffdingTree)

    def _load_trees(self, state: stored.trees.HoeffdingTree) -> None:
        self.tree.state = stored.convert(state, TreeState)


class TreeClassifier(_Tree):
    target_type = ClassTarget


class TreeRegressor(_Tree):
    target_type = NumberTarget
