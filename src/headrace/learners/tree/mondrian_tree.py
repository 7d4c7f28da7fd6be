"""One of River's compiled Mondrian trees, which stops growing when it has filled its room."""

from abc import ABC, abstractmethod
from typing import Any, Self

from headrace import stored
from headrace.learners.river_private import (
    NativeMondrianClassifier,
    NativeMondrianRegressor,
    dump_native,
    load_native,
)
from headrace.learners.tree.node import EncodedTarget

Point = dict[int, float]

_BYTES_PER_NODE = 200  # Beside a range for each input and a count for each class.


class MondrianTree(ABC):
    def __init__(self, native: Any, width: int, classes: int = 1, learned: int = 0) -> None:
        self.native = native
        self.classes = classes
        self.learned = learned
        # The compiled tree adds new inputs to both of these.
        self.names = list(range(width))
        self.places = {name: name for name in self.names}

    @classmethod
    @abstractmethod
    def plant(cls, width: int, seed: int) -> Self: ...

    @abstractmethod
    def learn(self, point: Point, lesson: EncodedTarget, step: float, size: float) -> None: ...

    @property
    def leaves(self) -> int:
        return int(self.native.n_nodes() + 1) // 2

    def is_swollen(self, size: float, width: int) -> bool:
        """Tell whether new inputs or classes have taken the tree far beyond its room."""
        return bool(self.native.n_nodes() > 2 * self._max_nodes(size, width))

    def _max_nodes(self, size: float, width: int) -> int:
        return max(int(size / (_BYTES_PER_NODE + 16 * width + 8 * self.classes)), 1)

    def _learn(self, point: Point, y: float, size: float, *settings: float) -> None:
        limit = self._max_nodes(size, len(point))
        self.native.learn_one_mapping(
            point, self.places, self.names, y, self.learned, *settings, limit
        )
        self.learned += 1

    def dump(self) -> stored.trees.MondrianTree:
        return stored.trees.MondrianTree(
            dump_native(self.native), len(self.names), self.classes, self.learned
        )

    @classmethod
    def restore(cls, state: stored.trees.MondrianTree) -> Self:
        native = load_native(cls.plant(1, 0).native, state.native)
        return cls(native, state.width, state.classes, state.learned)


class ClassTree(MondrianTree):
    @classmethod
    def plant(cls, width: int, seed: int) -> Self:
        return cls(NativeMondrianClassifier(width, 1, seed), width)

    def learn(self, point: Point, lesson: EncodedTarget, step: float, size: float) -> None:
        while self.classes <= lesson.slot:
            self.native.add_class()
            self.classes += 1
        aggregate, split_pure = True, False
        self._learn(point, lesson.slot, size, step, aggregate, self._prior(), split_pure)

    def predict(self, point: Point, slots: list[int]) -> list[float]:
        known = slots[: self.classes]
        shares = self.native.predict_proba_mapping(
            point, self.places, known, known, self._prior(), True
        )
        return [*shares.values(), *[0.0] * (len(slots) - len(known))]

    def _prior(self) -> float:
        """Spread one example over the classes. River's half for each would drown a small leaf."""
        return 1 / max(self.classes, 2)


class NumberTree(MondrianTree):
    @classmethod
    def plant(cls, width: int, seed: int) -> Self:
        return cls(NativeMondrianRegressor(width, seed), width)

    def learn(self, point: Point, lesson: EncodedTarget, step: float, size: float) -> None:
        aggregate = True
        self._learn(point, lesson.amount, size, step, aggregate)

    def predict(self, point: Point) -> float:
        return float(self.native.predict_mapping(point, self.places, True))
