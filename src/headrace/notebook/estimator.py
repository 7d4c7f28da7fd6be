"""One of a stream's models as a River estimator. It is a copy: the stream never changes."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import pandas as pd
from msgspec import DecodeError, json
from river import base

from headrace import stored
from headrace.client import to_plain
from headrace.errors import EventError
from headrace.learners.model import Counting, Features, Guess, Model, likeliest
from headrace.learners.river_adapter.trust import OBJECTS, TRUSTED, Trusted, using
from headrace.learners.variants import model_of
from headrace.stream.core import labels
from headrace.stream.core.decoding import decode_fields
from headrace.stream.core.kept import KeptModels
from headrace.stream.core.report import panels_of, report, set_aside
from headrace.stream.core.state import State
from headrace.stream.insight.inspection import chosen

Row = Mapping[Hashable, Any]


def _encode(value: Any) -> bytes:
    return json.encode(
        value, enc_hook=lambda odd: None if odd is pd.NA or odd is pd.NaT else to_plain(odd)
    )


class _Kept:
    def __init__(self, kept: KeptModels, model: str) -> None:
        self.kept = kept
        self.model = model
        self._objects = dict(OBJECTS.get())

    def __repr__(self) -> str:
        return f"<{self.model} of stream {self.kept.state.stream!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the stored form. Whoever loads a pickle trusts its code, so that goes along."""
        states, [model, *_] = self.kept.states, self.kept.models[self.model]
        # Merged counts learn apart from the shards that they came from.
        merged = cast(Model, model).dump() if states[1:] and isinstance(model, Counting) else None
        trusted = TRUSTED if any(panel.adapted for panel in panels_of(states)) else Trusted()
        dumped = [state.dump() for state in states]
        own = {key: value for key, value in vars(self).items() if key != "kept"}
        return _unpickled, (dumped, stored.FORMAT, self.model, merged, trusted, self._objects), own

    def _guess(self, x: Row) -> Any:
        guess: Guess = self.kept.guess(self.model, self._features(x))
        return guess

    def _learn(self, x: Row, y: Any) -> None:
        """Check the whole example first."""
        state = self.kept.state
        label = labels.checked(state, json.decode(_encode(y)))
        if label is None and state.settings.target:
            raise EventError(f"the label {y!r} is missing, so there is nothing to learn")
        features, known = self._features(x, learning=True), state.target.read(label)
        for model in self.kept.models[self.model]:
            model.learn(features, known)
        if reason := set_aside(panels_of(self.kept.states)).get(self.model):
            raise EventError(f"{self.model} is set aside, as it {reason}")

    def _features(self, x: Row, learning: bool = False) -> Features:
        fields = {str(name): value for name, value in x.items()}
        columns = self.kept.state.columns
        features, guesses = columns.encode(decode_fields(_encode(fields)))
        if learning and guesses:
            columns.adopt(guesses)
        return features


class Classifier(_Kept, base.Classifier):
    """Classes are strings until `learn_one` has been given one as a number or a boolean."""

    _as_typed = False

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Row, y: Any) -> None:
        self._learn(x, y)
        self._as_typed = not isinstance(y, str)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        return {self._label(name): share for name, share in (self._guess(x) or {}).items()}

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        return self._label(likeliest(proba)) if (proba := self._guess(x)) else None

    def _label(self, name: str) -> Any:
        if self._as_typed:
            with suppress(DecodeError):
                return json.decode(name, type=bool | int | float)
        return name


class Regressor(_Kept, base.Regressor):
    def learn_one(self, x: Row, y: Any) -> None:
        self._learn(x, y)

    def predict_one(self, x: Row) -> Any:
        return self._guess(x)


class Clusterer(_Kept, base.Clusterer):
    def learn_one(self, x: Row) -> None:
        self._learn(x, None)

    def predict_one(self, x: Row) -> Any:
        return self._guess(x)


class AnomalyDetector(_Kept, base.AnomalyDetector):
    def learn_one(self, x: Row) -> None:
        self._learn(x, None)

    def score_one(self, x: Row) -> Any:
        return self._guess(x)


def _unpickled(
    dumped: list[bytes], format: int, name: str, merged: Any, trusted: Trusted, objects: Any
) -> Any:
    TRUSTED.add(trusted)
    with using(objects):
        restored = estimator([State.load(each, format) for each in dumped], name)
    if merged is not None:
        restored.kept.models[name][0].load(merged)
    return restored


def estimator(states: Sequence[State], model: str | None) -> Any:
    """Wrap a model of these states, by default the one that leads. It takes them over."""
    kept = KeptModels(states)
    name = chosen(report(states), [model] if model else [])[0]
    # Whatever the labels look like from here on, this model has only one task.
    kept.state.target.settle(kept.task)
    if kept.task == "unsupervised":
        scores = model_of(name) == "anomaly" or any(
            name in panel.adapted and panel.adapted[name].scores_anomalies
            for panel in panels_of(states)
        )
        return (AnomalyDetector if scores else Clusterer)(kept, name)
    return (Classifier if kept.task == "classification" else Regressor)(kept, name)
