"""Events and labels as a River user would pass them, and River's answers as predictions."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from river import base, naive_bayes
from river.feature_extraction import TFIDF, BagOfWords

from headrace.learners import river_private
from headrace.learners.class_names import class_key
from headrace.learners.model import MAX_MAGNITUDE, NOISE, Features, RawPrediction
from headrace.learners.river_adapter.building import last_step, steps

Labels = dict[str, bool | int | str]
"""What the estimator calls each class."""

_TAKE_COUNTS = (naive_bayes.MultinomialNB, naive_bayes.BernoulliNB, naive_bayes.ComplementNB)
_BOOLEANS: Labels = {"false": False, "true": True}
_count_words: Any = BagOfWords().transform_one


class EstimatorError(Exception):
    """Why a model is set aside, in words that follow its name."""


def to_row(estimator: Any, x: Features, column_order: Mapping[str, int]) -> Any:
    """Key order changes what a seeded forest draws, so keep that of the declared columns."""
    first = next(steps(estimator))
    if isinstance(first, BagOfWords | TFIDF) and first.on is None:
        return " ".join(x.texts.values())
    row: dict[str, Any] = x.numbers | x.categories | x.texts
    names = sorted(row, key=lambda name: (column_order.get(name, len(column_order)), name))
    if not isinstance(first, _TAKE_COUNTS):
        return {name: row[name] for name in names}
    counts: Counter[Any] = Counter()
    for name in names:
        if name in x.texts:
            counts.update(_count_words(row[name]))
        elif name in x.categories:
            counts[f"{name}={row[name]}"] += 1
        else:
            counts[name] += row[name]
    return dict(counts)


def learn_row(estimator: Any, row: Any, y: Any, labels: Labels, positive: str | None) -> None:
    """A new class is added to `labels`."""
    if y is None:
        estimator.learn_one(row)
        return
    if isinstance(y, str) and y not in labels:
        labels[y] = _new_label(last_step(estimator), y, labels, positive)
    estimator.learn_one(row, labels[y] if isinstance(y, str) else y)


def predict_row(estimator: Any, row: Any, labels: Labels) -> RawPrediction:
    last = last_step(estimator)
    if isinstance(last, base.Classifier):
        return _probabilities(estimator, row, labels)
    if isinstance(last, base.Regressor):
        return None if (value := estimator.predict_one(row)) is None else _finite(value)
    if isinstance(last, base.Clusterer):
        cluster = estimator.predict_one(row)
        return None if cluster is None else NOISE if cluster == -1 else f"{_finite(cluster):.0f}"
    return _finite(estimator.score_one(row))


def _probabilities(estimator: Any, row: Any, labels: Labels) -> RawPrediction:
    try:
        given = estimator.predict_proba_one(row)
    except NotImplementedError:
        given = {estimator.predict_one(row): 1.0}
    names = {label: name for name, label in labels.items()}
    shares = {label: _finite(share) for label, share in given.items()}
    if not all(0 <= share <= 1 + 1e-6 for share in shares.values()):
        raise EstimatorError("gave a probability outside 0 to 1")
    # River's order is kept, since the first of equals wins there too.
    proba = {names[label]: share for label, share in shares.items() if label in names}
    return proba | {name: 0.0 for name in labels if name not in proba} if proba else None


def _finite(value: Any) -> float:
    if not isinstance(value, Real):
        raise EstimatorError(f"answered with a {type(value).__name__} in place of a number")
    if not abs(number := float(value)) <= MAX_MAGNITUDE:
        raise EstimatorError(f"answered {'NaN' if number != number else number}")
    return number


def _new_label(
    classifier: Any, name: str, labels: Labels, positive: str | None
) -> bool | int | str:
    """Keep to the type of the first label, as River sorts classes."""
    if not river_private.is_multiclass(classifier):
        if len(labels) == 2:
            raise EstimatorError(
                "takes two classes, and the stream has more; wrap it in OneVsRestClassifier"
            )
        if labels:
            return not any(labels.values())
        return class_key(name) in ([class_key(positive)] if positive else ["true", "1"])
    declared = getattr(classifier, "classes", None)  # As `river.compat` has them.
    if isinstance(declared, list) and name in declared:
        return name
    key = class_key(name)
    label: bool | int | str = _BOOLEANS.get(name, name)
    with suppress(ValueError):
        label = int(key) if str(int(key)) == key and len(key) < 19 else label
    first = next(iter(labels.values()), label)
    if isinstance(first, str):
        return name
    if isinstance(label, str) or label in labels.values():
        label = min(0, *map(int, labels.values())) - 1
    return label
