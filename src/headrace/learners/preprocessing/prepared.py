"""A model with a preprocessing pipeline in front of it."""

from collections.abc import Iterable, Iterator
from typing import Any

from headrace.learners.model import Features, Model, RawPrediction
from headrace.learners.preprocessing.pipeline import Pipeline


class Prepared:
    """Takes raw events. It cannot unlearn or merge, as the steps have moved on since."""

    def __init__(self, steps: Pipeline, model: Model) -> None:
        self.steps = steps
        self.model = model

    def predict(self, x: Features) -> RawPrediction:
        return self.model.predict(self.steps.transform(x))

    def learn(self, x: Features, y: Any) -> None:
        self.model.learn(self.steps.transform(x), y)
        self.steps.learn(x, y)

    def describe(self) -> dict[str, Any]:
        return self.model.describe()


def transform_then_learn(
    steps: Pipeline, xs: Iterable[Features], ys: Iterable[Any]
) -> Iterator[Features]:
    for x, y in zip(xs, ys, strict=True):
        yield steps.transform(x)
        steps.learn(x, y)
