"""temps and Prestige."""

from itertools import product

import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, mean_squared_error

from benchmarks.textbook.splits import held_out, prefixed, read, splits_of

MODELS = ("arf", "linear", "bagging", "mondrian", "fast-forest")
TREES, FEATURE_SHARES = [10, 30], [0.3, 0.6, 1.0]


def temps(count):
    return splits_of(read("temps"), "actual", count, test_size=0.25)


def prestige(count):
    return splits_of(read("Prestige", index_col=0), "prestige", count)


def errors_and_importance(split):
    result, forest = split.learn(*MODELS), _forest()
    batch_error = mean_absolute_error(split.truth, split.fit(forest))
    # scikit-learn has a share for each day of the week, and they are added up.
    columns = ["week" if name.startswith("week") else name for name in forest.feature_names_in_]
    return {
        **held_out(result, "mae"),
        "batch forest": batch_error,
        "batch linear": mean_absolute_error(split.truth, split.fit(LinearRegression())),
        **prefixed("share", result.inspect("arf")["importance"]["arf"]["shares"]),
        **prefixed("batch share", pd.Series(forest.feature_importances_).groupby(columns).sum()),
    }


def squared_errors(split):
    grid = {"n_models": TREES, "max_features": FEATURE_SHARES}
    return {
        **held_out(split.learn("arf", "linear", "fast-forest"), "rmse") ** 2,
        "tuned": held_out(split.learn("arf", parameters={"arf": grid}), "rmse")["answer"] ** 2,
        "batch forest": batch_forest_mse(split),
        "batch linear": mean_squared_error(split.truth, split.fit(LinearRegression())),
        "batch tuned": _tuned_forest_mse(split),
    }


def batch_forest_mse(split):
    return mean_squared_error(split.truth, split.fit(_forest()))


def _forest(**parameters):
    return RandomForestRegressor(random_state=0, **parameters)


def _tuned_forest_mse(split):
    """Give the test error of the forest that is best out of bag."""
    errors = {}
    for trees, share in product([50, 100], FEATURE_SHARES):
        forest = _forest(n_estimators=trees, max_features=share, oob_score=mean_squared_error)
        test = mean_squared_error(split.truth, split.fit(forest))
        errors[forest.oob_score_] = test
    return errors[min(errors)]
