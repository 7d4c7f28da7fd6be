"""Classes and numbers as trees learn them, and trees' answers as users read them."""

from collections.abc import Iterable
from math import fsum, inf
from typing import Any

from msgspec import Struct, field

from headrace.learners.model import Proba
from headrace.learners.preprocessing.frozen_scaling import ROUNDER
from headrace.learners.preprocessing.target_scaling import FrozenTargetScaler
from headrace.learners.tree.node import EncodedTarget, Node

_WILD = 100  # In widths of the plausible range.
_EARLY = 32  # So many first targets are judged again, with hindsight.


class ClassTarget(Struct):
    slots: dict[str, int] = {}

    def admit(self, y: str) -> bool:
        """Take note of a target. Tell whether what the trees have learned is now void."""
        self.slots.setdefault(y, len(self.slots))
        return False

    def is_wild(self, y: str, broke_scale: bool) -> bool:
        return False

    def lesson(self, y: str) -> EncodedTarget:
        return EncodedTarget(self.slots[y], 1.0)

    def outcome(self, y: str) -> float:
        return self.slots[y]

    def answer(self, leaves: Iterable[Node]) -> Proba:
        """Average the leaves' shares. Each has one more example, spread over every class."""
        shares, spread = [0.0] * len(self.slots), 0.0
        for leaf in leaves:
            spread += 1 / (leaf.weight + 1)
            for slot, total in leaf.sums.items():
                shares[slot] += total / (leaf.weight + 1)
        return self.proba([share + spread / len(shares) for share in shares])

    def proba(self, shares: list[float]) -> Proba:
        total = fsum(shares)
        return {label: share / total for label, share in zip(self.slots, shares, strict=True)}

    def describe(self, node: Node) -> dict[str, Any]:
        labels = list(self.slots)
        shares = {labels[slot]: node.sums[slot] / node.weight for slot in sorted(node.sums)}
        return {"value": max(shares, key=shares.__getitem__), "shares": shares}


class NumberTarget(Struct):
    gauge: FrozenTargetScaler = field(default_factory=FrozenTargetScaler)
    lowest: float = inf
    highest: float = -inf
    early: list[float] = []

    def admit(self, y: float) -> bool:
        """Take note of a target. Tell whether what the trees have learned is now void."""
        if self._began_with_a_stray(y):
            self.gauge, self.lowest, self.highest = FrozenTargetScaler(), inf, -inf
            self.admit(y)
            return True
        gauge, first = self.gauge, self.lowest == inf
        self.lowest, self.highest = min(self.lowest, y), max(self.highest, y)
        gauge.scaler.update(y)
        if not first and gauge.fits():
            return False
        # A constant read zero, and it still does on the new scale.
        void = bool(gauge.unit) or gauge.scaler.count > 2
        gauge.calibrate()
        return void

    def _began_with_a_stray(self, y: float) -> bool:
        """Spot the one exception to a constant. With no spread to go by, it set the scale."""
        if len(self.early) == _EARLY:
            return False
        self.early.append(y)
        return len(self.early) == _EARLY and self.early.count(y) == _EARLY - 1

    def is_wild(self, y: float, broke_scale: bool) -> bool:
        """Tell a target that is best left out. Even clipped, it would mislead for long."""
        scaler = self.gauge.scaler
        if broke_scale:
            return scaler.count > 2
        low, high = scaler.bounds()
        return low < high and abs(y - scaler.clip(y)) > _WILD * (high - low)

    def lesson(self, y: float) -> EncodedTarget:
        return EncodedTarget(0, self.gauge.read(y))

    def outcome(self, y: float) -> float:
        return self.gauge.scaler.scale(y) + ROUNDER - ROUNDER

    def answer(self, leaves: Iterable[Node]) -> float:
        means = [leaf.sums[0] / leaf.weight for leaf in leaves if leaf.weight]
        return self.value(fsum(means) / len(means) if means else None)

    def value(self, reading: float | None) -> float:
        value = self.gauge.scaler.mean if reading is None else self.gauge.value(reading)
        return min(max(value, self.lowest), self.highest)

    def describe(self, node: Node) -> dict[str, Any]:
        return {"value": self.answer([node])}


Target = ClassTarget | NumberTarget
