"""The base class of `tree`, `bagging` and `mondrian`: one encoder and one target for all trees."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any, ClassVar

from headrace import stored
from headrace.learners.model import Features, RawPrediction
from headrace.learners.preprocessing.encoding import TreeEncoder
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.targets import ClassTarget, TreeTarget


class BaseTreeModel(ABC):
    target_type: ClassVar[type[TreeTarget]]

    def __init__(self, parameters: Any, seed: int) -> None:
        self.parameters, self.seed = parameters, seed
        self.learned = 0
        self.target: Any = self.target_type()
        self.encoder = TreeEncoder()
        self._reset_trees()

    def predict(self, x: Features) -> RawPrediction:
        return self._predict(x) if self.learned else None

    def learn(self, x: Features, y: Any) -> None:
        self.learned += 1
        if rescaled := self.target.update(y):
            self._reset_trees()
        if not self.target.is_outlier(y, rescaled):
            self.encoder.update(x)
            self._learn(x, self.target.encode(y))
            self.encoder.update_outcomes(x, self.target.outcome(y))

    def retire(self, names: Set[str]) -> None:
        self.encoder.retire(names)

    def forget_text(self, x: Features) -> None:
        self.encoder.forget_text(x)

    def dump(self) -> stored.models.TreeModel:
        classifies = isinstance(self.target, ClassTarget)
        target: Any = stored.trees.ClassTarget if classifies else stored.trees.NumberTarget
        return stored.models.TreeModel(
            learned=self.learned,
            target=stored.convert(self.target, target),
            encoder=stored.convert(self.encoder, stored.statistics.TreeEncoder),
            trees=self._dump_trees(),
        )

    def load(self, state: stored.models.TreeModel) -> None:
        self.learned, self.encoder = state.learned, stored.convert(state.encoder, TreeEncoder)
        self.target = stored.convert(state.target, self.target_type)
        self._load_trees(state.trees)

    def describe(self) -> dict[str, Any]:
        return {"learned": self.learned, "inputs": self.encoder.used}

    @abstractmethod
    def _reset_trees(self) -> None: ...

    @abstractmethod
    def _predict(self, x: Features) -> Any: ...

    @abstractmethod
    def _learn(self, x: Features, target: EncodedTarget) -> None: ...

    @abstractmethod
    def _dump_trees(self) -> Any: ...

    @abstractmethod
    def _load_trees(self, state: Any) -> None: ...
