"""The stored state of preprocessing: the admission of columns, clipping, selection and PCA."""

from msgspec import field

from headrace.stored.base import Stored
from headrace.stored.format3.statistics import Array, Scaler


class Occurrences(Stored):
    first: int
    last: int
    count: int
    longest: int


class Admission(Stored):
    events: int
    novelty: float
    admitted: dict[str, Occurrences]
    waiting: dict[int, Occurrences]


class ClippedColumn(Stored):
    overall: Scaler = field(name="every")
    inliers: Scaler = field(name="tame")
    low: float
    high: float
    clipped: int


class TargetSums(Stored):
    weight: float
    target: dict[str, float]


class Relevance(Stored):
    since: float
    until: float
    rows: TargetSums
    target_squares: float
    groups: dict[str, TargetSums]
    scaler: Scaler
    line: TargetSums
    line_squares: float


class Selection(Stored):
    columns: dict[str, Relevance]
    target: Scaler
    weight: float
    wait: int
    kept: dict[str, None]


class Subspace(Stored):
    axes: Array
    basis: Array
    moments: Array
    total: float
    count: int


class Projection(Stored):
    scalers: dict[str, Scaler]
    subspace: Subspace
    widths: Array
    block: list[Array]


class Pipeline(Stored):
    clip: dict[str, ClippedColumn] | None
    select: Selection | None
    pca: Projection | None
