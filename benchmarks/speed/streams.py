"""The rows that are timed. Every contender gets the same columns, of the same kinds."""

from collections.abc import Sequence
from csv import QUOTE_NONE
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from tests.needs import DATA

TARGETS = {
    "elec2": "class",
    "noaa_weather": "target",
    "covtype_100k": "Cover_Type",
    "bike_hour": "cnt",
    "california_housing": "median_house_value",
}
REGRESSIONS = ("bike_hour", "california_housing")
LEFT_OUT = ["instant", "dteday", "casual", "registered", "ocean_proximity"]


class Stream(NamedTuple):
    features: pd.DataFrame
    labels: pd.Series
    """Named `label`."""
    task: str = "classification"
    kind: str = "number"
    """That of every feature."""

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @property
    def rows(self) -> pd.DataFrame:
        return self.features.join(self.labels)

    def head(self, rows: int | None) -> "Stream":
        return self._replace(features=self.features.iloc[:rows], labels=self.labels.iloc[:rows])

    def score(self, predictions: Sequence[Any]) -> float:
        """Score as a report does. The first row, which nothing precedes, is a miss or left out."""
        pairs = list(zip(predictions, self.labels, strict=True))[1:]
        if self.classifies:
            return sum(predicted == label for predicted, label in pairs) / len(self.labels)
        return fmean(abs(predicted - label) for predicted, label in pairs)


def read_stream(name: str) -> Stream:
    if name == "SMS":
        file = DATA / "text/SMSSpamCollection.tsv"
        rows = pd.read_csv(file, sep="\t", names=["label", "message"], quoting=QUOTE_NONE)
        return Stream(rows[["message"]], rows["label"], kind="text")
    rows = pd.read_csv(DATA / "streams" / f"{name}.csv").drop(columns=LEFT_OUT, errors="ignore")
    rows = rows.dropna()  # MOA's regressor fails on a missing value.
    labels = rows.pop(TARGETS[name]).rename("label")
    if name in REGRESSIONS:
        return Stream(rows, labels.astype(float), "regression")
    return Stream(rows, labels.astype(str))
