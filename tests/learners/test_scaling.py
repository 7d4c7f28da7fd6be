from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.learners.model import MAX_MAGNITUDE
from headrace.learners.preprocessing.scaling import MAX_Z, Scaler


def normal(size, mean=0.0, deviation=1.0):
    random = Random(0)
    return [random.gauss(mean, deviation) for _ in range(size)]


def fitted(values):
    scaler = Scaler()
    for value in values:
        scaler.update(value)
    return scaler


def test_scores_are_zero_until_there_is_a_spread():
    assert Scaler().scale(3.0) == fitted([7.0] * 50).scale(3.0) == 0.0


@pytest.mark.parametrize(("mean", "deviation"), [(5, 2), (1e12, 1), (0, 1e-200), (0, 1e90)])
@pytest.mark.parametrize("position", [0, 1, 2, 10, 400])
def test_finds_the_moments_despite_an_outlier(mean, deviation, position):
    values = normal(1000, mean, deviation)
    values[position] = mean + 1e9 * deviation
    scaler = fitted(values)
    assert scaler.scale(mean + deviation) == pytest.approx(1, abs=0.15)
    assert scaler.unscale(-1) == pytest.approx(mean - deviation, rel=0, abs=0.15 * deviation)


@pytest.mark.parametrize(("mean", "deviation"), [(1e6, 1), (0, 1e6), (0, 1e-6)])
def test_follows_a_lasting_change(mean, deviation):
    scaler = fitted(normal(2000) + normal(3000, mean, deviation))
    assert scaler.scale(mean + deviation) == pytest.approx(1, abs=0.25)


def test_keeps_its_scale_through_a_quiet_spell():
    assert fitted(normal(2000) + normal(150, 0, 1e-6)).deviation == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("start", [[], [0.0] * 100 + [1e12]])
def test_a_mostly_zero_column_has_its_true_spread(start):
    scaler = fitted(start + ([0.0] * 19 + [1.0]) * 100)
    assert scaler.scale(1.0) == pytest.approx(19**0.5, rel=0.05)


@settings(derandomize=True, database=None)
@given(st.lists(st.floats(-MAX_MAGNITUDE, MAX_MAGNITUDE), min_size=1))
def test_scores_stay_in_range(values):
    scaler = fitted(values)
    assert all(abs(scaler.scale(value)) <= MAX_Z for value in values)
