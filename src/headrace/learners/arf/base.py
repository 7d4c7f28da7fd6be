"""The adaptive random forest's loop: online bagging, ADWIN drift detectors and background trees.

It is the algorithm of River's `BaseForest`, with each tree's prediction made once and shared by
voting, scoring and drift detection.
"""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import accumulate
from math import exp, factorial
from random import Random
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.model import Features
from headrace.learners.preprocessing.encoding import TreeEncoder
from headrace.learners.river_private import ADWIN, dump_native, is_above_mean, load_native
from headrace.learners.tree.node import Node
from headrace.learners.tree.outline import outline
from headrace.learners.tree.targets import TreeTarget

_ERROR_FADE = 0.03
_REVIEW_EVERY = 200  # Events between checks of the trees' sizes and of the challenger.
_LONGEST_TRIAL = 32  # In reviews.
_PROMOTION_RATIO = 0.5  # The challenger must have less than this share of a voter's error.
_MAX_WIDTH_RATIO = (
    1.25  # A tree with no split is replaced once there are this many times more inputs.
)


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


class ForestTree(Protocol):
    initial_width: int

    def predict(self, example: Any, /) -> Any: ...

    def learn(self, example: Any, y: Any, weight: float, /) -> None: ...

    def leaf_depths(self) -> list[int]: ...

    def limit(self, max_bytes: float) -> bool:
        """Stop growing at this size. Tell whether the tree is far beyond it already."""

    def as_nodes(self) -> Node:
        """Copy the tree, to be shown."""

    def dump(self) -> Any: ...


T = TypeVar("T", bound=ForestTree)


class ForestMember(Struct, Generic[T]):
    tree: T
    warning: ADWIN
    drift: ADWIN
    error: float = 0.5
    """The fading mean of the tree's losses, from 0 to 1."""
    background: T | None = None

    def is_worsening(self, detector: ADWIN) -> bool:
        """Tell a rise from a fall. ADWIN reports both, but an improving tree must be kept."""
        return is_above_mean(self.error, detector)


class ForestCounters(Struct):
    events: int = 0
    warnings: int = 0
    drifts: int = 0
    promotions: int = 0
    trial: int = 1
    trial_age: int = 0


class AdaptiveRandomForest(ABC, Generic[T]):
    """The voting trees, and after them one challenger, which learns but does not vote.

    A leaf draws its inputs once, so a tree may never find a column that became useful late.
    Its error stays level, and no detector fires. The challenger is restarted from time to time,
    and takes the place of any tree that it beats.
    """

    Parameters = ForestParameters
    target_type: ClassVar[type[TreeTarget]]

    def __init__(self, parameters: ForestParameters, seed: int) -> None:
        self.parameters, self.random = parameters, Random(seed)
        self.encoder = TreeEncoder()
        self.target: Any = self.target_type()
        self.members: list[ForestMember[T]] = []
        self.counters = ForestCounters()
        self._weights = _poisson_by_byte(parameters.lambda_value)
        # The last event predicted, encoded, and the votes on it, for the `learn` that follows.
        self._last: tuple[Features, Any, list[Any]] | None = None

    @property
    def width(self) -> int:
        return self.encoder.width or 1

    def trees(self) -> Iterator[T]:
        return (tree for m in self.members for tree in (m.tree, m.background) if tree is not None)

    def predict(self, x: Features) -> Any:
        return self._combine(self._votes(x)[1]) if self.members else None

    def learn(self, x: Features, y: Any) -> None:
        (example, votes), self._last = self._votes(x), None
        width = self.width
        if self.encoder.update(x):
            example = self._encode(x)
            if self.width > width:
                self._extend()
        self._learn_members(example, *self._score(votes, y))
        self.encoder.update_outcomes(x, self.target.outcome(y))
        self.counters.events += 1
        if self.counters.events % _REVIEW_EVERY == 0:
            self._limit_sizes()
            self._review_challenger()

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self.encoder.retire(names)

    def forget_text(self, x: Features) -> None:
        self._last = None
        self.encoder.forget_text(x)

    def describe(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"inputs": self.encoder.used}
        if voters := self.members[:-1]:
            best = min(voters, key=lambda member: member.error).tree
            summary["tree"] = outline(best.as_nodes(), self.encoder, self.target, scaled=True)
        shapes = [(member.tree.leaf_depths(), member.error) for member in voters]
        return summary | {
            "learned": self.counters.events,
            "warnings": self.counters.warnings,
            "drifts": self.counters.drifts,
            "promotions": self.counters.promotions,
            "trees": [{"leaves": len(d), "depth": max(d), "error": error} for d, error in shapes],
        }

    @abstractmethod
    def _new_tree(self) -> T: ...

    @abstractmethod
    def _encode(self, x: Features) -> Any: ...

    @abstractmethod
    def _combine(self, votes: list[Any]) -> Any:
        """Weigh the votes by their trees' errors. The last, the challenger's, is left out."""

    @abstractmethod
    def _score(self, votes: list[Any], y: Any) -> tuple[float, Sequence[float]]:
        """Give the target as the trees learn it, and each vote's loss, from 0 to 1."""

    def _votes(self, x: Features) -> tuple[Any, list[Any]]:
        if (last := self._last) is None or last[0] is not x:
            example = self._encode(x)
            self._last = last = x, example, [m.tree.predict(example) for m in self.members]
        return last[1:]

    def _reset(self) -> None:
        self._last = None
        self.members = [self._new_member() for _ in range(self.parameters.n_models + 1)]

    def _new_member(self) -> ForestMember[T]:
        warning, drift = self.parameters.warning_delta, self.parameters.drift_delta
        return ForestMember(self._new_tree(), ADWIN(warning), ADWIN(drift))

    def _extend(self) -> None:
        """Give trees that have not split yet a fair draw from inputs that have multiplied."""
        for member in self.members:
            is_too_narrow = self.width >= _MAX_WIDTH_RATIO * member.tree.initial_width
            if is_too_narrow and len(member.tree.leaf_depths()) == 1:
                member.tree = self._new_tree()

    def _learn_members(self, example: Any, y: float, losses: Sequence[float]) -> None:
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

    def _on_warning(self, member: ForestMember[T]) -> None:
        member.warning = ADWIN(self.parameters.warning_delta)
        if member is not self.members[-1]:
            member.background = self._new_tree()
            self.counters.warnings += 1

    def _on_drift(self, member: ForestMember[T]) -> None:
        member.tree, member.background = member.background or self._new_tree(), None
        member.warning = ADWIN(self.parameters.warning_delta)
        member.drift = ADWIN(self.parameters.drift_delta)
        self.counters.drifts += member is not self.members[-1]

    def _limit_sizes(self) -> None:
        for member in self.members:
            if member.tree.limit(self.parameters.tree_bytes):
                member.tree = self._new_tree()
            if member.background and member.background.limit(self.parameters.tree_bytes):
                member.background = None

    def _review_challenger(self) -> None:
        (*voters, challenger), counters = self.members, self.counters
        worst = max(range(len(voters)), key=lambda index: voters[index].error)
        counters.trial_age += 1
        # Trials last 1, 2, 1, 4, 1, 2, 1, 8... reviews: many quick draws, and some deep trees.
        trial_length = min(counters.trial & -counters.trial, _LONGEST_TRIAL)
        if challenger.error < _PROMOTION_RATIO * voters[worst].error:
            self.members[worst] = challenger
            counters.promotions += 1
        elif counters.trial_age < trial_length:
            return
        self.members[-1] = self._new_member()
        counters.trial += 1
        counters.trial_age = 0

    def _dump_forest(
        self,
    ) -> tuple[stored.statistics.TreeEncoder, stored.trees.AdaptiveRandomForest[Any]]:
        members = [
            stored.trees.ForestMember(
                member.tree.dump(),
                dump_native(member.warning),
                dump_native(member.drift),
                member.error,
                member.background and member.background.dump(),
            )
            for member in self.members
        ]
        counters = stored.convert(self.counters, stored.trees.ForestCounters)
        forest = stored.trees.AdaptiveRandomForest(
            members, counters, list(self.random.getstate()[1])
        )
        return stored.convert(self.encoder, stored.statistics.TreeEncoder), forest

    def _load_forest(self, state: Any, load_tree: Callable[[Any], T]) -> None:
        self.encoder = stored.convert(state.encoder, TreeEncoder)
        self.members = [
            ForestMember(
                load_tree(member.tree),
                load_native(ADWIN(), member.warning),
                load_native(ADWIN(), member.drift),
                member.error,
                member.background and load_tree(member.background),
            )
            for member in state.forest.members
        ]
        self.counters = stored.convert(state.forest.counters, ForestCounters)
        self.random.setstate((Random.VERSION, tuple(state.forest.random), None))


def _poisson_by_byte(rate: float) -> bytes:
    """Tabulate a Poisson distribution's quantiles, so that one random byte makes one draw.

    >>> round(sum(_poisson_by_byte(6.0)) / 256, 1)
    6.0
    """
    cumulative = list(accumulate(exp(-rate) * rate**k / factorial(k) for k in range(100)))
    return bytes(bisect(cumulative, (byte + 0.5) / 256) for byte in range(256))
