"""River's own models give the labels of a plain River loop, on both logs and across a kill."""

import csv
import json
import os
import subprocess
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
from river import feature_extraction, forest, naive_bayes

from headrace.stream.log.opening import open_log
from headrace.stream.log.protocol import TopicPartition
from headrace.stream.log.scan import scan
from tests import needs, own_models
from tests.support import headrace, options_for, rows, running, until, write_csv

pytestmark = pytest.mark.long

ROWS, KILLED_AT = 400, 300


def loop(model, examples):
    answers = []
    for x, y in examples:
        answers.append(model.predict_one(x))
        model.learn_one(x, y)
    return answers


def elec2(target):
    with needs.data("streams/elec2.csv").open() as file:
        table = list(islice(csv.DictReader(file), ROWS))
    names = [name for name in table[0] if name not in (target, "class")]
    xs = [{name: float(row[name]) for name in names} for row in table]
    return xs, [row[target] for row in table], [f"--kind={name}=number" for name in names]


def classification():
    xs, ys, kinds = elec2("class")
    examples = list(zip(xs, ys, strict=True))
    binary = loop(own_models.scaled(), [(x, y == "DOWN") for x, y in examples])
    expected = {
        "river.naive_bayes:GaussianNB": loop(naive_bayes.GaussianNB(), examples),
        "river.forest:ARFClassifier": loop(forest.ARFClassifier(seed=7), examples),
        "tests.own_models:scaled": ["DOWN" if each else "UP" for each in binary],
    }
    return examples, expected, [*kinds, "--param=river.forest:ARFClassifier.seed=7"]


def regression():
    xs, ys, kinds = elec2("nswdemand")
    examples = list(zip(xs, map(float, ys), strict=True))
    model = forest.ARFRegressor(n_models=2, seed=0)
    options = [*kinds, "--param=river.forest:ARFRegressor.n_models=2"]
    return examples, {"river.forest:ARFRegressor": loop(model, examples)}, options


def sms():
    lines = needs.data("text/SMSSpamCollection.tsv").read_text("utf-8").splitlines()[:ROWS]
    pairs = [line.split("\t")[::-1] for line in lines]
    expected = loop(feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(), pairs)
    examples = [({"message": text}, y) for text, y in pairs]
    return examples, {"river.naive_bayes:MultinomialNB": expected}, ["--kind=message=text"]


@pytest.mark.parametrize("case", [classification, regression, sms])
def test_the_labels_are_those_of_a_plain_loop(case, where, name, tmp_path):
    examples, expected, options = case()
    table = [x | {"y": y} for x, y in examples]
    path = write_csv(tmp_path / "rows.csv", table[:KILLED_AT])
    command = ["run", path, "--target=y", "--name", name, *options, *options_for(where)]
    command += [f"--model={model}" for model in expected]
    with closing(open_log(where["kafka"], where["state"])) as log:

        def made():
            topic = f"{name}.predictions"
            found = scan(log, TopicPartition(topic)) if log.describe([topic]) else ()
            return [json.loads(message.value) for _, message in found]

        first = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": path_with_tests()}
        with running(*command, "--follow", env=first, stderr=subprocess.DEVNULL):
            until(lambda: len(made()) == KILLED_AT)
        write_csv(path, table[KILLED_AT:], append=True)
        headrace(*command, env=first | {"PYTHONHASHSEED": "2"})
        predictions = made()
    for model, labels in expected.items():
        assert [each["models"][model]["value"] for each in predictions] == [None, *labels[1:]]


def path_with_tests():
    return os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(needs.ROOT)]))


def test_a_reader_must_name_the_users_module(tmp_path):
    source = "open('imported', 'w').close()\nfrom river.dummy import PriorClassifier as prior\n"
    Path("mine.py").write_text(f"{source}def model():\n    return prior()\n")
    data = write_csv(tmp_path / "s.csv", rows(30))
    headrace("run", data, "--target=y", "--model=mine:model", "--state=.headrace")
    Path("imported").unlink()
    assert "--module mine" in headrace("verify", "s", status=1).stderr
    assert not Path("imported").exists()
    assert "agrees" in headrace("verify", "s", "--module=mine").stdout
    found = json.loads(headrace("inspect", "s", "--module=mine", "--json").stdout)
    assert found["knowledge"]["mine:model"]["estimator"] == "PriorClassifier"
