"""Measuring on the same random splits of a table, again and again."""

from typing import NamedTuple

import pandas as pd
from sklearn.model_selection import train_test_split

import headrace
from tests.needs import DATA

SPLITS = 20


class Split(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    target: str

    @property
    def truth(self):
        return self.test[self.target]

    def learn(self, *models, **options):
        """Give headrace the training rows, once. With no models named, it runs its defaults."""
        return headrace.learn(self.train, self.target, models=models, holdout=self.test, **options)

    def fit(self, estimator):
        """Fit scikit-learn's estimator, and return its answers for the test rows."""
        inputs = pd.get_dummies(pd.concat([self.train, self.test]).drop(columns=self.target))
        estimator.fit(inputs.loc[self.train.index], self.train[self.target])
        return estimator.predict(inputs.loc[self.test.index])


def read(name, **options):
    return pd.read_csv(DATA / "textbook" / f"{name}.csv", **options)


def splits_of(table, target, count, test_size=0.2):
    for seed in range(count):
        yield Split(*train_test_split(table, test_size=test_size, random_state=seed), target)


def on_each(splits, *measures):
    """Return a row for each split, with a column for each figure that the measures name."""
    return pd.DataFrame(
        {name: figure for each in measures for name, figure in each(split).items()}
        for split in splits
    )


def held_out(result, metric):
    """Each model's score on the test rows. That of `answer` is the final leader's."""
    return result.scores["holdout", metric]


def prefixed(prefix, figures):
    return {f"{prefix} {name}": figure for name, figure in figures.items()}
