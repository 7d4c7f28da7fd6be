"""The textbook's results, on the benchmark's own splits. The learners' tests hold the others."""

import pytest

from benchmarks.textbook import classification, regression
from benchmarks.textbook.splits import SPLITS, held_out, on_each
from tests import needs


def default_models(split, metric):
    result = split.learn()
    return held_out(result, metric)[result.report["ranking"]]


@pytest.mark.parametrize("name", ["cirrhosis", "diabetes"])
def test_naive_bayes_gives_scikit_learns_labels(name):
    needs.data(f"textbook/{name}.csv")
    # Every test row is a comparison of its own, so a few splits are enough.
    found = on_each(getattr(classification, name)(4), classification.bayes)
    assert found["agreement"].mean(skipna=False) >= 0.99


def test_the_default_models_forecast_temperature_as_the_book_does():
    needs.data("textbook/temps.csv")
    found = on_each(regression.temps(SPLITS), lambda split: default_models(split, "mae"))
    errors = found.mean(skipna=False)
    assert errors.min() <= 3.91 and errors["arf"] <= 4.3


def test_a_default_model_rates_prestige_as_a_batch_forest_does():
    needs.data("textbook/Prestige.csv")
    splits = list(regression.prestige(SPLITS))
    found = on_each(splits, lambda split: default_models(split, "rmse") ** 2)
    batch = sum(map(regression.batch_forest_mse, splits)) / SPLITS
    assert found.mean(skipna=False).min() <= 1.05 * batch
