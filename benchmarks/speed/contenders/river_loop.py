"""River's own estimator on parsed rows. It keeps one score, and writes nothing."""

import time
from typing import Any

from river import feature_extraction, forest, metrics, naive_bayes

from benchmarks.speed.trial import Timing, Trial
from headrace.learners.arf.base import ForestParameters

_FOREST = {"seed": 0} | {
    name: getattr(ForestParameters(), name) for name in ("max_features", "max_depth", "tau")
}
"""Where headrace's defaults differ from River's."""


def run(trial: Trial) -> Timing:
    model, seconds = estimator(trial), 0.0
    score = metrics.Accuracy() if trial.classifies else metrics.MAE()
    for examples in trial.chunks():
        if trial.model == "multinomial-nb":
            examples = [(" ".join(x.values()), y) for x, y in examples]
        started = time.perf_counter()
        for x, y in examples:
            score.update(y, model.predict_one(x))
            model.learn_one(x, y)
        seconds += time.perf_counter() - started
    return Timing(score.get(), seconds)


def estimator(trial: Trial) -> Any:
    if trial.model == "arf":
        return (forest.ARFClassifier if trial.classifies else forest.ARFRegressor)(**_FOREST)
    if trial.model == "multinomial-nb":
        return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    return naive_bayes.GaussianNB()
