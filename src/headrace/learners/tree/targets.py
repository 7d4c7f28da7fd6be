"""Target transformers for the tree models: classes to indices, numbers to a frozen scale."""

from collections.abc import Iterable
from math import fsum, inf
from typing import Any

from msgspec import Struct, field

from headrace.learners.model import Proba
from headrace.learners.preprocessing.frozen_scaling import ROUNDER, FrozenScaler
from headrace.learners.preprocessing.scaling import TargetScaler
from headrace.learners.tree.node import EncodedTarget, Node

_OUTLIER = 100  # A target is skipped if it is this many widths outside the range of inliers.
_EARLY = 32  # This many first targets are checked for an outlier that set the scale.


class ClassTarget(Struct):
    indices: dict[str, int] = {}

    def update(self, y: str) -> bool:
        """Learn a target. Tell whether the encoding has changed, so that trees must be reset."""
        self.indices.setdefault(y, len(self.indices))
        return False

    def is_outlier(self, y: str, rescaled: bool) -> bool:
        return False

    def encode(self, y: str) -> EncodedTarget:
        return EncodedTarget(self.indices[y], 1.0)

    def outcome(self, y: str) -> float:
        """Give the number that the target encoding of a category averages."""
        return self.indices[y]

    def average(self, leaves: Iterable[Node]) -> Proba:
        """Average the leaves' class shares, each smoothed by one example over all classes."""
        shares, prior = [0.0] * len(self.indices), 0.0
        for leaf in leaves:
            prior += 1 / (leaf.weight + 1)
            for index, total in leaf.sums.items():
                shares[index] += total / (leaf.weight + 1)
        return self.decode([share + prior / len(shares) for share in shares])

    def decode(self, votes: list[float]) -> Proba:
        """Normalise votes by class. With none, as from new trees, all classes are equal."""
        if not (total := fsum(votes)) > 0:
            return dict.fromkeys(self.indices, 1 / len(self.indices))
        return {label: votes[index] / total for label, index in self.indices.items()}

    def describe(self, node: Node) -> dict[str, Any]:
        labels = list(self.indices)
        shares = {labels[index]: node.sums[index] / node.weight for index in sorted(node.sums)}
        return {"value": max(shares, key=shares.__getitem__), "shares": shares}


class NumberTarget(Struct):
    """Has the methods of `ClassTarget`."""

    scaler: FrozenScaler[TargetScaler] = field(default_factory=lambda: FrozenScaler(TargetScaler()))
    lowest: float = inf
    highest: float = -inf
    early: list[float] = []

    def update(self, y: float) -> bool:
        if self._scaled_by_an_outlier(y):
            self.scaler, self.lowest, self.highest = FrozenScaler(TargetScaler()), inf, -inf
            self.update_scale(y)
            return True
        # A constant was encoded as zero, and still is after its first change.
        was_constant = not self.scaler.unit
        return self.update_scale(y) and (not was_constant or self.scaler.running.count > 2)

    def update_scale(self, y: float) -> bool:
        """Update the range and the scaler. Tell whether the scaler was frozen anew."""
        is_first = self.lowest == inf
        self.lowest, self.highest = min(self.lowest, y), max(self.highest, y)
        self.scaler.running.update(y)
        if rescaled := is_first or self.scaler.is_stale():
            self.scaler.freeze()
        return rescaled

    def is_outlier(self, y: float, rescaled: bool) -> bool:
        """Tell a target to skip: even clipped, it would mislead for long."""
        running = self.scaler.running
        if rescaled:  # The value that forced the rescale may be an outlier.
            return running.count > 2
        low, high = running.bounds()
        return low < high and abs(y - running.clip(y)) > _OUTLIER * (high - low)

    def encode(self, y: float) -> EncodedTarget:
        return EncodedTarget(0, self.scaler.transform(y))

    def outcome(self, y: float) -> float:
        return self.scaler.running.scale(y) + ROUNDER - ROUNDER

    def deviation(self) -> float:
        """Give the standard deviation of encoded targets, or 1 if they are constant."""
        scaler = self.scaler
        return (scaler.running.deviation / (scaler.unit or 1.0) + ROUNDER - ROUNDER) or 1.0

    def average(self, leaves: Iterable[Node]) -> float:
        return self.decode([leaf.sums[0] / leaf.weight for leaf in leaves if leaf.weight])

    def decode(self, votes: list[float]) -> float:
        """Average the votes, within the range seen: a linear leaf can give a negative price."""
        scaler = self.scaler
        mean = scaler.inverse_transform(fsum(votes) / len(votes)) if votes else scaler.running.mean
        return min(max(mean, self.lowest), self.highest)

    def describe(self, node: Node) -> dict[str, Any]:
        return {"value": self.average([node])}

    def _scaled_by_an_outlier(self, y: float) -> bool:
        """Spot the one exception to a constant. With no spread to go by, it set the scale."""
        if len(self.early) == _EARLY:
            return False
        self.early.append(y)
        return len(self.early) == _EARLY and self.early.count(y) == _EARLY - 1


TreeTarget = ClassTarget | NumberTarget
