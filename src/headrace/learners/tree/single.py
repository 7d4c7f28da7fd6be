"""`tree`: one pruned Hoeffding tree, small enough to read."""

from collections.abc import Set
from typing import Any

from headrace.learners.model import Features
from headrace.learners.tree.base import BaseTreeModel
from headrace.learners.tree.growth import TreeParameters
from headrace.learners.tree.hoeffding import HoeffdingTree
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.outline import outline
from headrace.learners.tree.targets import ClassTarget, NumberTarget

_SHOWN_DEPTH = 6


class HoeffdingModel(BaseTreeModel):
    """Has a list of trees, so that bagging can put more in it."""

    Parameters = TreeParameters
    parameters: TreeParameters

    def retire(self, names: Set[str]) -> None:
        super().retire(names)
        if self.encoder.free:
            indices = self.encoder.compact()
            for tree in self.trees:
                tree.renumber(indices)

    def describe(self) -> dict[str, Any]:
        return super().describe() | self._describe_trees()

    def _describe_trees(self) -> dict[str, Any]:
        [tree] = self.trees
        top = outline(tree.root, self.encoder, self.target, _SHOWN_DEPTH, self.parameters.prune)
        return tree.describe() | {"tree": top}

    def _reset_trees(self) -> None:
        self.trees = [HoeffdingTree(self.parameters, self.parameters.memory_mb * 2**20)]

    def _predict(self, x: Features) -> Any:
        row = self.encoder.encode_unscaled(x)
        return self.target.average([tree.leaf(row) for tree in self.trees])

    def _learn(self, x: Features, target: EncodedTarget) -> None:
        self.trees[0].learn(self.encoder.encode_unscaled(x), target, 1.0)

    def _dump_trees(self) -> Any:
        return self.trees[0].dump()

    def _load_trees(self, state: Any) -> None:
        self.trees[0].load(state)


class TreeClassifier(HoeffdingModel):
    target_type = ClassTarget


class TreeRegressor(HoeffdingModel):
    target_type = NumberTarget
