"""What is held under an event's id. There are many of these, so their keys are short."""

from msgspec import field

from headrace.stored.base import Stored
from headrace.stored.format3.statistics import Features

Label = str | int | float | bool | None
"""As it came."""


class ModelPrediction(Stored, omit_defaults=True):
    value: str | float | None
    proba: dict[str, float] | None = None


class Prediction(Stored, omit_defaults=True):
    id: str | None
    value: str | float | None
    model: str | None
    models: dict[str, ModelPrediction]
    verdict: str | None = None
    why: list[tuple[str, float]] | None = None


class Pending(Stored):
    features: Features = field(name="x")
    prediction: Prediction = field(name="p")
    task: str | None = field(name="t")
    unique: bool = field(name="u")


class Early(Stored):
    label: Label = field(name="y")
    origin: str = field(name="o")


class Decision(Stored):
    positive: str = field(name="p")
    verdict: str = field(name="v")
    scores: dict[str, float] = field(name="s")


class Learned(Stored):
    features: Features | None = field(name="x")
    label: Label = field(name="y")
    models: list[str] = field(name="m")
    unique: bool = field(name="u")
    decision: Decision | None = field(name="r")
    replaced: list[Label] = field(name="w")
    mailbox: Label = field(name="b")


class Join(Stored):
    """Ids with their entries, oldest first. Each entry is MessagePack of its own."""

    pending: list[tuple[str, bytes]]
    early: list[tuple[str, bytes]]
    learned: list[tuple[str, bytes]]
    faded: list[tuple[str, bytes]]
    """As in `learned`, with no features."""
    forgotten: list[tuple[str, bytes]]
    """Whether an id was unique, under its digest."""
