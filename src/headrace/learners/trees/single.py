"""One pruned Hoeffding tree, small enough to read."""

from typing import Any

from headrace import stored
from headrace.learners.model import Features, Guess
from headrace.learners.trees.grove import Grove
from headrace.learners.trees.growth import TreeParameters
from headrace.learners.trees.hoeffding import HoeffdingTree, TreeState
from headrace.learners.trees.node import Lesson
from headrace.learners.trees.outline import Outliner
from headrace.learners.trees.rows import raw_row
from headrace.learners.trees.targets import ClassTarget, NumberTarget

_SHOWN_DEPTH = 6


class _Tree(Grove):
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

    def _answer(self, x: Features) -> Guess:
        guess: Guess = self.target.answer([self.tree.leaf(raw_row(self.encoder, x))])
        return guess

    def _teach(self, x: Features, lesson: Lesson) -> None:
        self.tree.learn(raw_row(self.encoder, x), lesson, 1.0)

    def _dump_trees(self) -> stored.trees.HoeffdingTree:
        return stored.convert(self.tree.state, stored.trees.HoeffdingTree)

    def _load_trees(self, state: stored.trees.HoeffdingTree) -> None:
        self.tree.state = stored.convert(state, TreeState)


class TreeClassifier(_Tree):
    target_type = ClassTarget


class TreeRegressor(_Tree):
    target_type = NumberTarget
