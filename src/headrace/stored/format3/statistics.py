"""What several models are made of: events, scalers, encoders, counts and River's native objects."""

from msgspec import field

from headrace.stored.base import Stored


class Features(Stored):
    """There is one for every event that is held, so its keys are short."""

    numbers: dict[str, float] = field(name="n")
    categories: dict[str, str] = field(name="c")
    texts: dict[str, str] = field(name="t")


class Native(Stored):
    """One of River's compiled objects, in the binary form of that version of River."""

    river: str
    data: bytes


class Array(Stored):
    shape: list[int]
    data: bytes
    """Little-endian doubles."""


class Scaler(Stored):
    count: int
    mean: float
    deviation: float
    recent: list[float]
    changes: int
    median: float
    spread: float
    trusted_at: int


class TargetScaler(Scaler):
    outliers: list[tuple[int, float]] = field(name="strays")
    last_was_outlier: bool = field(name="straying")
    own_spread: float


class FrozenScaler(Stored):
    running: Scaler = field(name="scaler")
    origin: float
    unit: float


class FrozenTargetScaler(FrozenScaler):
    running: TargetScaler = field(name="scaler")


class NumberInput(Stored):
    index: int
    scaler: FrozenScaler = field(name="gauge")
    seen: int
    low: float
    high: float


class CategoryInput(Stored):
    index: int
    indicators: dict[str, int]
    outcomes: dict[str, tuple[int, float]]
    seen: int
    mean: float


class TreeEncoder(Stored):
    numbers: dict[str, NumberInput]
    categories: dict[str, CategoryInput]
    width: int
    events: int
    free: list[int]


class CountedColumn(Stored):
    totals: dict[str, int]
    values: dict[str, dict[str, int]]


class CategoryCounts(Stored):
    columns: dict[str, CountedColumn]
    size: int


class Calibrator(Stored):
    slope: float
    curvature: float
