"""Scores, and what raises alerts."""

from headrace.stored.base import Stored, Tagged


class Grades(Stored):
    """A window of answers, oldest first, as columns."""

    truths: list[str]
    guesses: list[str | None]
    losses: list[float]
    margins: list[float]
    repeats: list[bool]


class Cell(Stored):
    truth: str
    guess: str | None
    count: int


class ClassScores(Tagged, tag="classification"):
    recent: Grades
    cells: list[Cell]
    loss: float
    repeats: int
    margins: dict[str, list[int]] | None


class ErrorSums(Stored):
    count: int
    absolute: float
    squared: float
    mean: float
    spread: float


class NumberScores(Tagged, tag="regression"):
    recent: list[tuple[float, float]]
    """Each label, and what was predicted for it."""
    total: ErrorSums


class FindingSums(Stored):
    placed: int
    noise: int
    rated: int
    score: float
    highest: float | None


class Findings(Tagged, tag="unsupervised"):
    recent: list[str | float]
    clusters: int | None
    total: FindingSums


Scores = ClassScores | NumberScores | Findings


class Period(Stored):
    count: int
    ours: float
    theirs: float
    squared_gaps: float


class BaselineRace(Stored):
    current: Period
    periods: list[Period]
    warmed: int
    behind: bool


class Movers(Stored):
    sample: list[bytes]
    """Each is empty, or is `Features`."""
    owed: int


class Shift(Stored):
    span: int
    before: float
    after: float
    waited: int


class ShiftWatch(Stored):
    block: list[float]
    losses: bytes
    movers: Movers
    found: Shift | None


class ScoreWatch(Stored):
    shift: ShiftWatch
    races: dict[str, BaselineRace]


class ColumnHabit(Stored):
    kind: str
    form: str
    blocks: int
    broken: bool


class ColumnWatch(Stored):
    phase: float
    sampled: int
    forms: dict[str, dict[str, int]]
    habits: dict[str, ColumnHabit]


class RejectionWatch(Stored):
    taken: int
    rejected: int
    reason: str
    usual: list[int]
    surging: bool


class Watches(Stored):
    scores: ScoreWatch
    columns: ColumnWatch
    rejections: RejectionWatch
