import math

import pytest

from headrace.errors import ConfigError
from headrace.stream.processor.state import State
from headrace.stream.settings import Settings
from tests.support import Driver, rows

MODELS = ("kmeans", "density", "anomaly")


def points(count):
    return [{"size": row["size"], "noise": row["noise"]} for row in rows(count)]


def test_every_event_is_answered_and_learned_and_the_answers_are_summed_up():
    driver = Driver(target=None, models=MODELS, window=100).feed(points(400))
    result, latest = driver.report(), driver.published["predictions"][-100:]
    assert (result["task"], result["target"], result["best"]) == ("unsupervised", None, "kmeans")
    assert (result["learned"], result["pending"], list(result["models"])) == (400, 0, [*MODELS])

    scores = [each["models"]["anomaly"]["value"] for each in latest]
    assert result["models"]["anomaly"]["rolling"]["mean_score"] == pytest.approx(sum(scores) / 100)
    clusters = [each["value"] for each in latest]
    sizes = result["models"]["kmeans"]["rolling"]["sizes"]
    assert sizes == {name: clusters.count(name) for name in clusters} and len(sizes) > 1
    assert {each["model"] for each in driver.published["metrics"]} == {*MODELS, "answer"}
    assert State.load(driver.state.dump()).dump() == driver.state.dump()


def test_clusters_that_have_merged_are_no_longer_counted():
    around = [2 * math.pi * n / 400 for n in range(400)]
    ring = [{"x": math.cos(angle), "y": math.sin(angle)} for angle in around]
    driver = Driver(target=None, models=("density",)).feed(ring[:80] + ring[200:280])
    assert driver.report()["models"]["density"]["rolling"]["clusters"] == 2
    driver.feed(ring[80:200] + ring[280:] + ring[::2] + ring[1::2])
    assert driver.report()["models"]["density"]["rolling"]["clusters"] == 1


def test_a_repeated_id_is_learned_once_and_a_label_is_rejected():
    driver = Driver(target=None, models=("kmeans",), id="key")
    statuses = [driver.send({"key": 1, "size": 2}).status for _ in range(2)]
    assert statuses == ["learned", "duplicate"]
    assert "no target" in driver.label(1, "big").reason
    assert "kmeans cannot forget" in driver.send({"id": 1}, op="forget").reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "name a `target`"),
        ({"models": ("arf",)}, "arf needs a target"),
        ({"models": ("kmeans",), "target": "y"}, "kmeans takes no target"),
        ({"models": ("kmeans",), "select": 2}, "`select` = 2 needs a target"),
        ({"task": "regression"}, "needs a target"),
        ({"task": "unsupervised", "target": "y"}, "has no `target`"),
    ],
)
def test_a_target_and_its_models_must_fit(settings, message):
    with pytest.raises(ConfigError, match=message):
        Settings(**settings).possible_tasks()
