"""The trees of `arf`, `tree`, `bagging` and `mondrian`, and the arrays of `fast-forest`."""

from typing import Any, Generic, TypeVar

from msgspec import field

from headrace.stored.base import Stored, Tagged
from headrace.stored.format3.statistics import FrozenTargetScaler, Native

T = TypeVar("T")


class ClassificationTree(Stored):
    native: Native
    initial_width: int = field(name="planted_width")
    drawn: int
    width: int
    classes: int


class Leaf(Tagged, tag="leaf"):
    depth: int
    count: int
    mean: float
    slopes: bytes
    mean_error: float
    linear_error: float = field(name="line_error")
    inputs: list[int]
    examples: bytes
    total_weight: float
    next_attempt: float


class Branch(Tagged, tag="branch"):
    input: int
    threshold: float


class RegressionTree(Stored):
    initial_width: int = field(name="planted_width")
    width: int
    growing: bool
    nodes: list[Leaf | Branch]
    """Parents before their children, and left before right."""


class ForestMember(Stored, Generic[T]):
    tree: T
    warning: Native
    drift: Native
    error: float
    background: T | None


class ForestCounters(Stored):
    events: int
    warnings: int
    drifts: int
    promotions: int
    trial: int
    trial_age: int


class AdaptiveRandomForest(Stored, Generic[T]):
    members: list[ForestMember[T]]
    counters: ForestCounters = field(name="tally")
    random: list[int]


class ClassTarget(Tagged, tag="classes"):
    indices: dict[str, int] = field(name="slots")


class NumberTarget(Tagged, tag="numbers"):
    scaler: FrozenTargetScaler = field(name="gauge")
    lowest: float
    highest: float
    early: list[float]


class LeafExamples(Stored):
    columns: int
    cells: bytes
    fresh: int


class BinarySplit(Stored):
    input: int
    threshold: float
    left: "Node"
    right: "Node"
    slack: float
    missing_left: bool
    saving: float


class Node(Stored):
    count: int
    weight: float
    sums: dict[int, float]
    split: BinarySplit | None
    fixed_at: int = field(name="settled_at")
    examples: LeafExamples | None
    failed_at: int


class HoeffdingTree(Tagged, tag="tree"):
    root: Node
    used_bytes: int = field(name="spent")
    next_review: int


class Bagging(Tagged, tag="bagging"):
    trees: list[HoeffdingTree]
    errors: list[float]
    random: list[int]


class MondrianTree(Stored):
    native: Native
    width: int
    classes: int
    learned: int


class Mondrian(Tagged, tag="mondrian"):
    trees: list[MondrianTree]


def _each(type: str, names: str) -> list[tuple[str, str]]:
    return [(name, type) for name in names.split()]


FAST_FOREST_ARRAYS: dict[str, Any] = {
    "head": [
        *_each("<u8", "seed random"),
        *_each("<i8", "learned warnings drifts renewals"),
        *_each("<f8", "lowest highest floor ceiling centre spread"),
        ("trust", "<f8", (4,)),
        ("products", "<f8", (4, 4)),
    ],
    "inputs": [("kind", "<i8"), *_each("<f8", "centre spread")],
    "members": [
        *_each("<i8", "voter age"),
        *_each("<f8", "usual variance alarm"),
        *_each("<i8", "trial warned"),
        ("lead", "<f8"),
    ],
    "trees": [("size", "<i8"), ("error", "<f8")],
    "nodes": [
        *[("threshold", "<f8"), ("input", "<u2"), *_each("u1", "equals missing_left")],
        *[("left", "<u4"), ("newest", "<i8"), ("count", "<u4"), *_each("<u2", "wait depth")],
    ],
    "estimates": "<f8",
    "window": "<f8",
    "links": "<u2",
    "codes": "<i8",
    "values": _each("<f8", "count outcome"),
    "terms": "<i8",
    "lines": "<f8",
}
"""The NumPy type of each."""
