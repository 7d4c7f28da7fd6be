"""River's adaptive random forest regressor, for events of any shape, scale and length."""

from collections.abc import Set
from functools import partial
from math import fsum, inf
from typing import Any, NamedTuple

import numpy as np

from headrace import stored
from headrace.learners.arf.base import Forest, ForestParameters
from headrace.learners.arf.regressor_leaf import Example, dot
from headrace.learners.arf.regressor_tree import NumberTree
from headrace.learners.model import Features
from headrace.learners.preprocessing.encoding import Encoder
from headrace.learners.preprocessing.frozen_scaling import ROUNDER
from headrace.learners.preprocessing.target_scaling import FrozenTargetScaler
from headrace.learners.tree.outline import FOREST_DEPTH, Outliner
from headrace.learners.tree.targets import NumberTarget

_SHARPNESS = 2  # A tree's vote weighs one over its recent loss to this power.


class _Poll(NamedTuple):
    """What the trees said about an event, kept for the `learn` that usually follows."""

    x: Features
    example: Example
    familiar: bool
    votes: list[float]


class ForestRegressor:
    Parameters = ForestParameters

    def __init__(self, parameters: ForestParameters, seed: int) -> None:
        self.parameters = parameters
        self.target = FrozenTargetScaler()
        self.lowest, self.highest = inf, -inf
        self.encoder = Encoder()
        self.forest = Forest(parameters, seed, self._plant)
        self._last: _Poll | None = None

    def predict(self, x: Features) -> float | None:
        if not self.forest.members:
            return None
        self._last = poll = self._poll(x)
        # The challenger comes last, and without a weight its vote is dropped.
        weights = [(member.error + 1e-9) ** -_SHARPNESS for member in self.forest.members[:-1]]
        reading = fsum(w * vote for w, vote in zip(weights, poll.votes, strict=False))
        # Linear leaves can overshoot, to a negative count or price.
        return min(max(self.target.value(reading / fsum(weights)), self.lowest), self.highest)

    def learn(self, x: Features, y: float) -> None:
        poll, self._last = self._last, None
        self.lowest, self.highest = min(self.lowest, y), max(self.highest, y)
        target = self.target
        target.scaler.update(y)
        if not self.forest.members or not target.fits():
            # What the trees know is in the old units, and far out of scale.
            target.calibrate()
            self.forest.replant()
            if target.scaler.count > 2:
                return  # The value that broke the scale may be wild: it is no first lesson.
            poll = None
        if poll is None or poll.x is not x:
            poll = self._poll(x)
        example = poll.example
        if self.encoder.admit(x, poll.familiar):
            example, _ = self._example(x)
            if len(example.row) > len(poll.example.row):
                self._extend(len(example.row))
        reading = target.read(y)
        # Detectors need a loss from 0 to 1. An error of one deviation gives a half.
        usual = (target.scaler.deviation / (target.unit or 1.0) + ROUNDER - ROUNDER) or 1.0
        errors = [abs(vote - reading) for vote in poll.votes]
        self.forest.learn(example, reading, [error / (error + usual) for error in errors])
        self.encoder.credit(x, target.scaler.scale(y) + ROUNDER - ROUNDER)

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self.encoder.retire(names)
        if self.encoder.free:
            places = self.encoder.compact()
            for tree in self.forest.trees():
                tree.renumber(places)

    def forget_text(self, x: Features) -> None:
        self._last = None
        self.encoder.forget_text(x)

    def _example(self, x: Features) -> tuple[Example, bool]:
        row, familiar = self.encoder.encode(x, missing=0.0)
        scores = np.array([1.0, *self.encoder.standardise(x, row)]) + ROUNDER - ROUNDER
        return Example(row, scores, scores / dot(scores, scores)), familiar

    def _poll(self, x: Features) -> _Poll:
        example, familiar = self._example(x)
        votes = [member.tree.predict(example) for member in self.forest.members]
        return _Poll(x, example, familiar, votes)

    def _plant(self) -> NumberTree:
        return NumberTree(self.parameters, max(self.encoder.width, 1), self.forest.random)

    def _extend(self, width: int) -> None:
        self.forest.replant_saplings(width)
        for tree in self.forest.trees():
            tree.extend(width)

    def dump(self) -> stored.models.ForestRegressor:
        return stored.models.ForestRegressor(
            target=stored.convert(self.target, stored.statistics.FrozenTargetScaler),
            lowest=self.lowest,
            highest=self.highest,
            encoder=stored.convert(self.encoder, stored.statistics.Encoder),
            forest=self.forest.dump(),
        )

    def load(self, state: stored.models.ForestRegressor) -> None:
        self.target = stored.convert(state.target, FrozenTargetScaler)
        self.encoder = stored.convert(state.encoder, Encoder)
        self.lowest, self.highest = state.lowest, state.highest
        restore = partial(NumberTree.restore, self.parameters, self.forest.random)
        self.forest.load(state.forest, restore)

    def describe(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"inputs": self.encoder.width}
        if self.forest.members:
            target = NumberTarget(self.target, self.lowest, self.highest)
            outliner = Outliner(self.encoder, target, readings=True)
            summary["tree"] = outliner.outline(self.forest.best_tree().as_nodes(), FOREST_DEPTH)
        return summary | self.forest.describe()
