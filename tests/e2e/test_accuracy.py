"""Default settings on public data, through the installed command."""

import pytest

from tests import needs
from tests.support import headrace_json

LEAKS = ["--ignore", "casual,registered"]


def total(report, model):
    return report["models"][model]["total"]


@pytest.mark.parametrize(
    ("file", "target", "events", "floors"),
    [
        ("streams/elec2.csv", "class", 45_312, {"arf": 0.885, "gaussian-nb": 0.725}),
        ("streams/noaa_weather.csv", "target", 18_159, {"arf": 0.775}),
        ("streams/covtype_100k.csv", "Cover_Type", 100_000, {"arf": 0.91}),
        ("text/SMSSpamCollection.tsv", "1", 5_574, {"multinomial-nb": 0.984, "linear": 0.986}),
    ],
)
def test_classification(file, target, events, floors):
    report = headrace_json("run", needs.data(file), "--target", target, "--model", ",".join(floors))
    assert (report["task"], report["learned"]) == ("classification", events)
    for model, floor in floors.items():
        assert total(report, model)["accuracy"] >= floor
    if "elec2" in file:
        assert round(total(report, "last-label")["accuracy"], 3) == 0.853


@pytest.mark.parametrize(
    ("file", "options", "events", "ceiling"),
    [
        ("streams/bike_hour.csv", ["--target", "cnt", *LEAKS], 17_379, 48),
        ("streams/california_housing.csv", ["--target", "median_house_value"], 20_640, 38_000),
    ],
)
def test_regression(file, options, events, ceiling):
    report = headrace_json("run", needs.data(file), *options, "--model", "arf")
    assert (report["task"], report["learned"]) == ("regression", events)
    assert total(report, "arf")["mae"] <= ceiling < total(report, "last-label")["mae"]
