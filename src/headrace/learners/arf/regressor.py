"""The adaptive random forest regressor."""

from collections.abc import Set
from functools import partial
from math import fsum
from operator import mul
from typing import Any

import numpy as np

from headrace import stored
from headrace.learners.arf.base import AdaptiveRandomForest
from headrace.learners.arf.regressor_tree import LeafInputs, RegressionTree, dot
from headrace.learners.model import Features
from headrace.learners.preprocessing.frozen_scaling import ROUNDER, FrozenScaler
from headrace.learners.preprocessing.scaling import TargetScaler
from headrace.learners.tree.targets import NumberTarget

_VOTE_EXPONENT = 2  # A tree's vote weighs one over its recent loss to this power.


class ForestRegressor(AdaptiveRandomForest[RegressionTree]):
    target_type = NumberTarget

    def learn(self, x: Features, y: float) -> None:
        if self.target.update_scale(y):
            self._reset()
            if self.target.is_outlier(y, rescaled=True):
                return
        super().learn(x, y)

    def retire(self, names: Set[str]) -> None:
        super().retire(names)
        if self.encoder.free:
            indices = self.encoder.compact()
            for tree in self.trees():
                tree.renumber(indices)

    def dump(self) -> stored.models.ForestRegressor:
        scaler = stored.convert(self.target.scaler, stored.statistics.FrozenTargetScaler)
        lowest, highest = self.target.lowest, self.target.highest
        return stored.models.ForestRegressor(scaler, lowest, highest, *self._dump_forest())

    def load(self, state: stored.models.ForestRegressor) -> None:
        scaler = stored.convert(state.target, FrozenScaler[TargetScaler])
        self.target = NumberTarget(scaler, state.lowest, state.highest)
        self._load_forest(state, partial(RegressionTree.load, self.parameters, self.random))

    def _new_tree(self) -> RegressionTree:
        return RegressionTree(self.parameters, self.random, self.width)

    def _extend(self) -> None:
        super()._extend()
        for tree in self.trees():
            tree.extend(self.width)

    def _encode(self, x: Features) -> LeafInputs:
        row = self.encoder.encode(x, missing=0.0)
        scores = np.array([1.0, *self.encoder.standardise(x, row)]) + ROUNDER - ROUNDER
        return LeafInputs(row, scores, scores / dot(scores, scores))

    def _combine(self, votes: list[float]) -> Any:
        weights = [(member.error + 1e-9) ** -_VOTE_EXPONENT for member in self.members[:-1]]
        return self.target.decode([fsum(map(mul, weights, votes)) / fsum(weights)])

    def _score(self, votes: list[float], y: float) -> tuple[float, list[float]]:
        """An error of one standard deviation is a loss of a half."""
        scaled, deviation = self.target.scaler.transform(y), self.target.deviation()
        errors = [abs(vote - scaled) for vote in votes]
        return scaled, [error / (error + deviation) for error in errors]
