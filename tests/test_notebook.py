import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import headrace
from headrace.errors import ConfigError, SourceError
from tests.support import headrace_json, rows, write_csv

QUICK = {"models": ["linear"]}


def parcels(count=200, task="classification"):
    return pd.DataFrame(rows(count, task))


@pytest.mark.parametrize(("task", "delay"), [("classification", 0), ("regression", 7)])
def test_a_frame_gives_what_the_same_file_does(tmp_path, task, delay):
    file, made = write_csv(tmp_path / "frame.csv", rows(300, task)), tmp_path / "made.jsonl"
    options = ["--window", 50, "--seed", 3, "--label-delay", delay, "--predictions", made]
    report = headrace_json("run", file, "--target", "y", *options)

    result = headrace.learn(parcels(300, task), "y", window=50, seed=3, label_delay=delay)

    assert result.report == report
    values = [json.loads(line)["value"] for line in made.read_text().splitlines()]
    assert result.predictions["value"].dropna().tolist() == [v for v in values if v is not None]


def test_curves_end_on_the_scores():
    result = headrace.learn(parcels(237), "y", window=100, **QUICK)
    assert list(result.curves) == ["linear", "last-label", "majority"]
    assert result.curves.index[-1] == 237
    ends = result.scores["rolling", "accuracy"].drop("answer")
    assert result.curves.iloc[-1].to_dict() == ends.to_dict()
    assert ends["linear"] > 0.8


def test_predictions_keep_the_frames_index_past_rejected_and_unlabelled_rows():
    frame = parcels(60).set_axis([f"row {number}" for number in range(60)])
    frame["size"] = frame["size"].astype(object)
    frame.loc["row 10", "size"] = "plenty"
    frame.loc["row 20", "y"] = np.nan

    result = headrace.learn(frame, "y", kinds={"size": "number"}, **QUICK)

    assert [result.report[count] for count in ("events", "learned", "rejected")] == [60, 58, 1]
    assert list(result.predictions.index) == list(frame.index.drop("row 10"))
    assert result.predictions.loc["row 31", "last-label"] == frame.loc["row 30", "y"]


def test_an_id_labels_the_predictions_and_is_learned_once():
    frame = parcels(30).assign(key=[f"k{number}" for number in range(30)])
    result = headrace.learn(pd.concat([frame, frame]), "y", id="key", **QUICK)
    assert result.report["learned"] == 30
    assert list(result.predictions.index) == list(frame["key"])


def test_predict_answers_each_row_and_learns_nothing():
    result = headrace.learn(parcels(), "y", positive="big", **QUICK)
    new = pd.DataFrame({"size": [20, 1, "plenty"], "note": ["huge", "tiny", None]}, index=[*"abc"])
    new = new.assign(noise=None, colour=None)

    answers = result.predict(new)

    assert answers["value"].dropna().to_dict() == {"a": "big", "b": "small"}
    assert answers.loc["a", "proba.big"] > 0.5
    assert answers.loc["a", "verdict"] in ("big", "unsure")
    assert "plenty" in answers.loc["c", "problem"]
    pd.testing.assert_frame_equal(result.predict(new), answers)


def test_every_dtype_gets_a_fitting_kind():
    numbers = np.random.default_rng(0).integers(1, 500, 120)
    times = pd.date_range("2024-03-30", periods=120, freq="h", tz="Europe/Paris")
    gappy = [None, *numbers[1:]]
    kinds = {
        "nullable": (pd.array(gappy, "Int64"), "number"),
        "arrow": (pd.array(gappy, "float[pyarrow]"), "number"),
        "half": (numbers.astype("float16"), "number"),
        "sparse": (pd.arrays.SparseArray(numbers / 7), "number"),
        "decimal": ([Decimal(int(number)) / 4 for number in numbers], "number"),
        "mixed": ([np.float64(1.5), "2.5", pd.NA, *numbers[3:]], "number"),
        "duration": (pd.to_timedelta(numbers, "s"), "number"),
        "flag": (pd.array([None, *(numbers[1:] > 250)], "boolean"), "category"),
        "categorical": (pd.Categorical(["a", "b", None] * 40), "category"),
        "bins": (pd.cut(numbers, 3), "category"),
        "motley": (["a", 1, None, 2.5] * 30, "category"),
        "zoned": (times, "time"),
        "naive": ([pd.NaT, *times.tz_localize(None)[1:]], "time"),
        "period": (pd.period_range("2020-01", periods=120, freq="M"), "time"),
        "day": ([date(2024, 1, 1 + number % 28) for number in numbers], "time"),
    }
    frame = pd.DataFrame({name: values for name, (values, _) in kinds.items()})
    frame["y"] = pd.Categorical(parcels(120)["y"])
    frame.index = times
    before = frame.copy()

    result = headrace.learn(frame, "y", **QUICK)

    assert result.report["last_rejected"] == []
    expected = {name: kind for name, (_, kind) in kinds.items()}
    assert result.report["columns"] == expected | {"time": "time"}
    assert result.predictions.index.equals(times)
    assert result.predict(frame.tail(2))["problem"].isna().all()
    pd.testing.assert_frame_equal(frame, before)


def test_columns_need_not_have_strings_for_names():
    frame = parcels(50).set_axis([0, ("a", "b"), 2.5, 0, 1], axis="columns")
    report = headrace.learn(frame, 1, ignore=[("a", "b")], **QUICK).report
    assert report["target"] == "1"
    assert report["columns"] == {"0": "number", "a.b": "ignored", "2.5": "category", "0_2": "text"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"target": "colur"}, "did you mean 'colour'"),
        ({"models": "liner"}, "did you mean 'linear'"),
        ({"window": 0}, "window"),
        ({"parameters": {"linear": {"nonsense": 1}}}, "nonsense"),
        ({"ignore": ["size", "noise", "colour", "note"]}, "no column is left"),
    ],
)
def test_a_wrong_argument_is_named(arguments, complaint):
    with pytest.raises(ConfigError, match=complaint):
        headrace.learn(parcels(30), **{"target": "y"} | arguments)


def test_only_a_frame_with_rows_is_taken():
    with pytest.raises(SourceError, match="empty"):
        headrace.learn(parcels(3).head(0), "y")
    with pytest.raises(TypeError, match="DataFrame"):
        headrace.learn(list(rows(3)), "y")


def test_a_leak_of_the_target_is_a_warning():
    frame = parcels().assign(copy=lambda frame: frame["y"])
    with pytest.warns(UserWarning, match="copy"):
        headrace.learn(frame, "y", **QUICK)


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, headrace; print({'pandas', 'river', 'numpy', 'msgspec'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert headrace.Client.__module__ == "headrace.client"
    assert not hasattr(headrace, "nothing")


@pytest.mark.parametrize("holdout", [None, 0.25])
def test_a_shuffle_is_that_of_a_file_and_predictions_keep_their_rows(tmp_path, holdout):
    frame = parcels(80).set_axis([f"row {number}" for number in range(80)])
    result = headrace.learn(frame, "y", shuffle=True, seed=5, holdout=holdout, **QUICK)

    options = ["--model=linear", "--shuffle", "--seed=5", f"--holdout={holdout or ''}"]
    file = write_csv(tmp_path / "frame.csv", rows(80))
    assert result.report == headrace_json("run", file, "--target=y", *options)
    labels = frame["y"][result.predictions.index]
    assert result.predictions["last-label"].tolist()[1:] == labels.tolist()[:-1]
    assert labels.index.is_unique and len(labels) == (60 if holdout else 80)


def test_advice_names_arguments_which_then_hold_for_predict_too():
    frame = parcels(40).assign(day=[f"0{1 + n % 9}/0{1 + n % 7}/2024" for n in range(40)])
    with pytest.raises(SourceError, match=r"give dates='day-first' or dates='month-first'$"):
        headrace.learn(frame, "y", **QUICK)
    result = headrace.learn(frame, "y", dates="day-first", na=-1, **QUICK)
    unknown = result.predict(frame.head(3).assign(size=None))
    pd.testing.assert_frame_equal(result.predict(frame.head(3).assign(size=-1)), unknown)


def test_warnings_and_rejections_name_arguments():
    frame = parcels().assign(copy=lambda frame: frame["y"]).astype({"size": object})
    frame.loc[5, "size"] = "plenty"
    with pytest.warns(UserWarning, match="ignore='copy'"):
        result = headrace.learn(frame, "y", kinds={"size": "number"}, **QUICK)
    assert "kinds={'size': 'category'}" in result.report["last_rejected"][0]["reason"]
    assert "kinds={'size': 'category'}" in result.predict(frame).loc[5, "problem"]


def test_too_few_rows_for_a_holdout_are_refused():
    with pytest.raises(ConfigError, match="too few"):
        headrace.learn(parcels(2), "y", holdout=0.001)
