"""The adaptive random forest's loop: online bagging, drift detectors and background trees.

It is the algorithm of River's `BaseForest`, with each tree's prediction made once and shared by
voting, scoring and drift detection.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import exp, factorial
from random import Random
from typing import Annotated, Any, Generic, Protocol, TypeVar

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.river_private import Detector, dump_native, load_native

_ERROR_FADE = 0.03
_REVIEW_EVERY = 200  # Events between checks of the trees' sizes and of the challenger.
_LONGEST_TRIAL = 32  # In reviews.
_CLEAR_WIN = 0.5  # The challenger must have less than this share of a voter's error.
_OUTGROWN = 1.25  # A tree planted for this many times fewer inputs is out of date.


class ForestParameters(Struct, frozen=True):
    """Names and meanings are River's, but for `memory_mb`."""

    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    max_features: Annotated[float, Meta(gt=0, le=1)] = 0.6
    lambda_value: Annotated[float, Meta(ge=1, le=50)] = 6.0
    grace_period: Annotated[int, Meta(ge=1, le=100_000)] = 50
    max_depth: Annotated[int, Meta(ge=1, le=100)] = 20
    delta: Annotated[float, Meta(gt=0, lt=1)] = 0.01
    tau: Annotated[float, Meta(ge=0.01, le=1)] = 0.1
    drift_delta: Annotated[float, Meta(gt=0, lt=1)] = 0.001
    warning_delta: Annotated[float, Meta(gt=0, lt=1)] = 0.01
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0

    @property
    def tree_bytes(self) -> float:
        """One tree's share of memory. Each may have a background tree, and one challenges."""
        return self.memory_mb * 2**20 / (2 * self.n_models + 1)


class Tree(Protocol):
    planted_width: int

    @property
    def learn(self) -> Callable[[Any, Any, float], None]:
        """Takes an example, its target and its weight."""

    @property
    def leaves(self) -> int: ...

    @property
    def depth(self) -> int: ...

    def limit(self, size: float) -> bool:
        """Stop growing at this many bytes. Tell whether the tree is far beyond that already."""

    def dump(self) -> Any: ...


T = TypeVar("T", bound=Tree)


@dataclass(slots=True)
class Member(Generic[T]):
    tree: T
    warning: Detector
    drift: Detector
    error: float = 0.5
    """The fading mean of the tree's losses, from 0 to 1."""
    background: T | None = None

    def is_worsening(self, detector: Detector) -> bool:
        """Tell a rise from a fall. ADWIN reports both, but an improving tree must be kept."""
        return self.error * detector.get_width() > detector.get_total()


class Tally(Struct):
    events: int = 0
    warnings: int = 0
    drifts: int = 0
    promotions: int = 0
    trial: int = 1
    trial_age: int = 0


class Forest(Generic[T]):
    """The voting trees, and after them one challenger, which learns but does not vote.

    A leaf draws its inputs once, so a tree may never find a column that came late or woke late.
    Its error stays level, and no detector fires. The challenger is planted anew from time to
    time and takes the place of any tree that it beats.
    """

    def __init__(self, parameters: ForestParameters, seed: int, plant: Callable[[], T]) -> None:
        self.parameters = parameters
        self.random = Random(seed)
        self.plant = plant
        self.members: list[Member[T]] = []
        self.tally = Tally()
        self._weights = _poisson_by_byte(parameters.lambda_value)

    def replant(self) -> None:
        self.members = [self._member(self.plant()) for _ in range(self.parameters.n_models + 1)]

    def trees(self) -> Iterator[T]:
        for member in self.members:
            yield member.tree
            if member.background is not None:
                yield member.background

    def best_tree(self) -> T:
        return min(self.members[:-1], key=lambda member: member.error).tree

    def replant_saplings(self, width: int) -> None:
        """Give trees that have not split yet a fair draw from inputs that have multiplied."""
        for member in self.members:
            if member.tree.leaves == 1 and width >= _OUTGROWN * member.tree.planted_width:
                member.tree = self.plant()

    def learn(self, example: Any, y: Any, losses: Sequence[float]) -> None:
        """Learn an example, given the loss of each member's prediction for it."""
        weights = self.random.randbytes(len(losses)).translate(self._weights)
        for member, loss, weight in zip(self.members, losses, weights, strict=True):
            member.error += _ERROR_FADE * (loss - member.error)
            if weight:
                member.tree.learn(example, y, weight)
                if member.background is not None:
                    member.background.learn(example, y, weight)
                if member.warning.update(loss) and member.is_worsening(member.warning):
                    self._on_warning(member)
                if member.drift.update(loss) and member.is_worsening(member.drift):
                    self._on_drift(member)
        self.tally.events += 1
        if self.tally.events % _REVIEW_EVERY == 0:
            self._limit_sizes()
            self._judge_challenger()

    def _on_warning(self, member: Member[T]) -> None:
        member.warning = Detector(self.parameters.warning_delta)
        if member is not self.members[-1]:
            member.background = self.plant()
            self.tally.warnings += 1

    def _on_drift(self, member: Member[T]) -> None:
        member.tree, member.background = member.background or self.plant(), None
        member.warning = Detector(self.parameters.warning_delta)
        member.drift = Detector(self.parameters.drift_delta)
        self.tally.drifts += member is not self.members[-1]

    def _limit_sizes(self) -> None:
        size = self.parameters.tree_bytes
        for member in self.members:
            if member.tree.limit(size):
                member.tree = self.plant()
            if member.background is not None and member.background.limit(size):
                member.background = None

    def _judge_challenger(self) -> None:
        *voters, challenger = self.members
        worst = max(range(len(voters)), key=lambda index: voters[index].error)
        self.tally.trial_age += 1
        # Trials last 1, 2, 1, 4, 1, 2, 1, 8... reviews: many quick draws, and some deep trees.
        trial_length = min(self.tally.trial & -self.tally.trial, _LONGEST_TRIAL)
        if challenger.error < _CLEAR_WIN * voters[worst].error:
            self.members[worst] = challenger
            self.tally.promotions += 1
        elif self.tally.trial_age < trial_length:
            return
        self.members[-1] = self._member(self.plant())
        self.tally.trial += 1
        self.tally.trial_age = 0

    def _member(self, tree: T) -> Member[T]:
        parameters = self.parameters
        return Member(tree, Detector(parameters.warning_delta), Detector(parameters.drift_delta))

    def dump(self) -> stored.trees.Forest[Any]:
        members = [
            stored.trees.Member(
                tree=member.tree.dump(),
                warning=dump_native(member.warning),
                drift=dump_native(member.drift),
                error=member.error,
                background=member.background and member.background.dump(),
            )
            for member in self.members
        ]
        tally = stored.convert(self.tally, stored.trees.Tally)
        return stored.trees.Forest(members, tally, list(self.random.getstate()[1]))

    def load(self, state: stored.trees.Forest[Any], restore: Callable[[Any], T]) -> None:
        self.members = [
            Member(
                restore(member.tree),
                load_native(Detector(), member.warning),
                load_native(Detector(), member.drift),
                member.error,
                member.background and restore(member.background),
            )
            for member in state.members
        ]
        self.tally = stored.convert(state.tally, Tally)
        self.random.setstate((Random.VERSION, tuple(state.random), None))

    def describe(self) -> dict[str, Any]:
        return {
            "learned": self.tally.events,
            "warnings": self.tally.warnings,
            "drifts": self.tally.drifts,
            "promotions": self.tally.promotions,
            "trees": [
                {"leaves": member.tree.leaves, "depth": member.tree.depth, "error": member.error}
                for member in self.members[:-1]
            ],
        }


def _poisson_by_byte(rate: float) -> bytes:
    """Tabulate a Poisson distribution's quantiles, so that one random byte makes one draw.

    >>> round(sum(_poisson_by_byte(6.0)) / 256, 1)
    6.0
    """
    cumulative = list(accumulate(exp(-rate) * rate**k / factorial(k) for k in range(100)))
    return bytes(bisect(cumulative, (byte + 0.5) / 256) for byte in range(256))
