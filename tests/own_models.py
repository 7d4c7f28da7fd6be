"""A user's module of River estimators, sound and unsound."""

import random
from os import getcwd  # noqa: F401  A stored name must not reach it.

from river import base, compose, linear_model, preprocessing


def scaled(l2=0.0):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(l2=l2)


def selected():
    return compose.Select("size", "noise", "third") | linear_model.LogisticRegression()


def with_lambda():
    return compose.FuncTransformer(lambda x: x) | linear_model.LogisticRegression()


def unseeded():
    from river import forest

    return forest.ARFClassifier()


class Faulty(base.Classifier):
    """Fails in the given way from its 20th example on. Predicting always changes it."""

    outside = 0.0

    def __init__(self, way="none"):
        self.way, self.learned, self.asked = way, 0, 0

    def learn_one(self, x, y):
        self.learned += 1
        if self.learned == 20 and self.way == "raises":
            raise ValueError(f"no good: {object()}")
        if self.way == "quotes":
            float(x["note"])
        if self.learned == 20 and self.way == "unsaved":
            self.held = (each for each in ())
        if self.learned == 20 and self.way == "deep":
            self.held = []
            for _ in range(50_000):
                self.held = [self.held]

    def predict_proba_one(self, x):
        self.asked += 1
        odd = {"nan": float("nan"), "random": random.random(), "outside": Faulty.outside}
        share = odd.get(self.way, 1 / self.asked) if self.learned >= 20 else 0.25
        return {False: share, True: 1 - share}
