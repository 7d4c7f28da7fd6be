import pytest

from tests.needs import data
from tests.producers.reading import Read

# File, target, rows learned, classes (None for regression), and some values of the first row.
FILES = [
    ("text/SMSSpamCollection.tsv", "1", 5_574, 2, {"1": "ham"}),
    ("text/spam.csv", "v1", 5_572, 2, {"v1": "ham"}),
    ("text/liar_test.tsv", "2", 1_283, 6, {"9": 30}),
    ("awkward/bank.csv", "y", 4_521, 2, {"job": "unemployed", "pdays": -1}),
    ("awkward/adult.data", "15", 32_561, 2, {"1": 39, "15": "<=50K"}),
    ("awkward/AirQualityUCI.csv", "C6H6(GT)", 9_357, None, {"Time": "18:00:00", "T": 13.6}),
    ("awkward/telco_churn.csv", "Churn", 7_043, 2, {"TotalCharges": 29.85}),
    ("awkward/titanic.csv", "Survived", 891, 2, {"Name": "Braund, Mr. Owen Harris"}),
    (
        "awkward/SeoulBikeData.csv",
        "Rented Bike Count",
        8_760,
        None,
        {"Date": "2017-12-01", "Temperature(°C)": -5.2},
    ),
    ("awkward/Algerian_forest_fires.csv", "Classes", 243, 2, {"RH": 57}),
    ("awkward/occupancy_datatraining.txt", "Occupancy", 8_143, 2, {"Temperature": 23.18}),
    ("awkward/mushrooms.csv", "type", 8_124, 2, {"odor": "p"}),
    ("textbook/Prestige.csv", "prestige", 102, None, {"education": 13.11}),
    ("textbook/cirrhosis.csv", "Status", 418, 3, {"ID": "1", "Cholesterol": 261}),
]


@pytest.mark.parametrize(("name", "target", "learned", "classes", "first"), FILES)
def test_only_the_target_is_needed(name, target, learned, classes, first):
    result = Read(data(name), target=target)
    labels = [event[target] for event in result.events if target in event]
    assert len(labels) == learned
    assert result.schema.task == ("classification" if classes else "regression")
    assert classes in (None, len(set(labels)))
    assert first.items() <= result.events[0].items()


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("awkward/telco_churn.csv", "customerID", "id"),
        ("awkward/occupancy_datatraining.txt", "unnamed 1", "id"),
        ("textbook/Prestige.csv", "unnamed 1", "id"),
        ("streams/bike_hour.csv", "instant", "id"),
        ("streams/elec2.csv", "date", "number"),
    ],
)
def test_ids(name, column, kind):
    assert Read(data(name)).kinds[column] == kind


def test_the_pound_sign_survives():
    assert any("£" in text for text in Read(data("text/spam.csv")).column("v2"))


def test_a_sentinel_is_dropped():
    result = Read(data("awkward/AirQualityUCI.csv"), target="C6H6(GT)", na=("-200",))
    assert len(result.events) == 9_357
    assert not any(-200 in event.values() for event in result.events)
