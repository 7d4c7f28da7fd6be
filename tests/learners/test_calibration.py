from random import Random

import pytest

from headrace.learners.softmax import softmax
from headrace.learners.stats.calibration import Calibrator


@pytest.mark.parametrize("true_slope", [0.1, 1.0, 5.0])
def test_finds_how_sure_the_scores_should_be(true_slope):
    random, calibrator = Random(0), Calibrator()
    for _ in range(5_000):
        scores = [random.gauss(0, 1.5 / true_slope) for _ in range(3)]
        (truth,) = random.choices(range(3), softmax(scores, true_slope))
        calibrator.learn(scores, calibrator.proba(scores), truth)
    assert calibrator.slope == pytest.approx(true_slope, rel=0.15)


def test_sure_answers_keep_their_order_at_both_ends():
    scores = [-1e5, -1001, -1000, -50, -12.5, -11.5, 0, 11.5, 12.5, 50, 1000, 1001, 1e5]
    ranked = [0, *(softmax([0, score])[1] for score in scores), 1]
    assert ranked == sorted(set(ranked))


def test_scores_that_are_always_wrong_come_to_mean_nothing():
    calibrator = Calibrator()
    for _ in range(500):
        calibrator.learn([0, 3], calibrator.proba([0, 3]), truth=0)
    assert 0.5 < calibrator.proba([0, 3])[1] < 0.52
