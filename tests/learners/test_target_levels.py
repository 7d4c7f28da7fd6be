"""Targets with a second level, far from the usual one."""

from random import Random
from statistics import fmean

import pytest

from headrace.learners.model import Features
from headrace.learners.preprocessing.scaling import TargetScaler
from tests.learners.streams import loss, restored, run, stored, stream, trained

TASK = "regression"
FEW = {"tree": {}, "linear": {}} | {n: {"n_models": 2} for n in ("bagging", "mondrian", "arf")}
LEVELS = {  # The usual level and its deviation, the other and its deviation, and its share.
    "high": (10, 1, 10_000, 100, 0.1),
    "exact": (10, 1, 1_000, 0, 0.2),
    "low": (10, 1, -10_000, 100, 0.03),
    "zero-inflated": (0, 0, 10_000, 100, 0.3),
}


def two_levels(size, usual, deviation, other, other_deviation, share, seed=0):
    random = Random(seed)
    for _ in range(size):
        flag = random.random() < share
        y = random.gauss(other, other_deviation) if flag else random.gauss(usual, deviation)
        yield Features({"flag": float(flag), "noise": random.random()}), y


def fitted(values):
    scaler = TargetScaler()
    for value in values:
        scaler.update(value)
    return scaler


@pytest.mark.parametrize("name", FEW)
@pytest.mark.parametrize("kind", LEVELS)
def test_learns_both_levels_despite_an_outlier(name, kind):
    usual, _, other, *_ = LEVELS[kind]
    examples = list(two_levels(1000, *LEVELS[kind]))
    examples[300] = examples[300][0], 1e12
    model = trained(name, TASK, examples, **FEW[name])
    for flag, level in enumerate([usual, other]):
        guess = fmean(model.predict(Features({"flag": flag, "noise": i / 10})) for i in range(10))
        assert guess == pytest.approx(level, abs=0.15 * abs(other))


@pytest.mark.parametrize("name", ["tree", "linear", "arf"])
def test_a_level_survives_a_restart(name):
    examples = list(two_levels(300, *LEVELS["high"]))
    model = trained(name, TASK, examples[:150], **FEW[name])
    again = restored(name, TASK, stored(model), **FEW[name])
    assert run(again, examples[150:]) == run(model, examples[150:])


@pytest.mark.parametrize("name", ["tree", "linear", "arf"])
def test_a_recurring_sentinel_is_not_learned(name):
    examples = [(x, y if i % 50 else 1e12) for i, (x, y) in enumerate(stream(TASK, 1000))]
    assert loss(trained(name, TASK, examples, **FEW[name]), stream(TASK, 200, seed=1)) < 4


@pytest.mark.parametrize(("sentinel", "every"), [(-9999.0, 50), (1e12, 10)])
def test_a_sentinel_stays_out_of_range(sentinel, every):
    random = Random(0)
    scaler = fitted(random.gauss(0, 1) if i % every else sentinel for i in range(5000))
    assert abs(scaler.clip(sentinel)) < 1000


def test_one_run_of_outliers_is_no_level():
    random = Random(0)
    scaler = fitted(random.gauss(0, 1e9 if 500 <= i < 508 else 1) for i in range(600))
    assert scaler.clip(1e9) < 100


def test_a_level_that_has_stopped_is_forgotten():
    targets = [y for _, y in two_levels(500, *LEVELS["high"])]
    assert fitted(targets).clip(10_000) == 10_000
    targets += [y for _, y in two_levels(2500, 10, 1, 0, 0, share=0)]
    assert fitted(targets).clip(10_000) < 100
