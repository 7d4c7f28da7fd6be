"""What `tree`, `bagging` and `mondrian` share: events in, one row for all the trees, and state."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any, ClassVar

from headrace import stored
from headrace.learners.model import Features, RawPrediction
from headrace.learners.preprocessing.encoding import Encoder
from headrace.learners.tree.node import EncodedTarget
from headrace.learners.tree.targets import ClassTarget, Target


class BaseTreeModel(ABC):
    target_type: ClassVar[type[Target]]

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.learned = 0
        self.target: Any = self.target_type()
        self.encoder = Encoder()
        self._replant()

    def predict(self, x: Features) -> RawPrediction:
        return self._answer(x) if self.learned else None

    def learn(self, x: Features, y: Any) -> None:
        self.learned += 1
        if broke_scale := self.target.admit(y):
            self._replant()
        if self.target.is_wild(y, broke_scale):
            return
        self.encoder.admit(x, familiar=False)
        self._teach(x, self.target.lesson(y))
        self.encoder.credit(x, self.target.outcome(y))

    def retire(self, names: Set[str]) -> None:
        self.encoder.retire(names)
        if self.encoder.free:
            self._close_gaps()

    def forget_text(self, x: Features) -> None:
        self.encoder.forget_text(x)

    def dump(self) -> stored.models.TreeModel:
        classifies = isinstance(self.target, ClassTarget)
        target: Any = stored.trees.ClassTarget if classifies else stored.trees.NumberTarget
        return stored.models.TreeModel(
            learned=self.learned,
            target=stored.convert(self.target, target),
            encoder=stored.convert(self.encoder, stored.statistics.Encoder),
            trees=self._dump_trees(),
        )

    def load(self, state: stored.models.TreeModel) -> None:
        self.learned, self.encoder = state.learned, stored.convert(state.encoder, Encoder)
        self.target = stored.convert(state.target, self.target_type)
        self._load_trees(state.trees)

    def describe(self) -> dict[str, Any]:
        return {"learned": self.learned, "inputs": self.encoder.used}

    @abstractmethod
    def _replant(self) -> None: ...

    @abstractmethod
    def _close_gaps(self) -> None: ...

    @abstractmethod
    def _answer(self, x: Features) -> RawPrediction: ...

    @abstractmethod
    def _teach(self, x: Features, lesson: EncodedTarget) -> None: ...

    @abstractmethod
    def _dump_trees(self) -> Any: ...

    @abstractmethod
    def _load_trees(self, state: Any) -> None: ...
