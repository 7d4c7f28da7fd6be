"""Scores on public data, from the probabilities that the models publish."""

import csv
import tarfile

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from headrace.learners import registry
from headrace.learners.model import Features, likeliest
from headrace.producers.mail.parsing import parse_mail
from tests import needs
from tests.learners.streams import run, trained


def rows(name):
    tabs = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if name.endswith(".tsv") else {}
    with needs.data(f"text/{name}").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **tabs))


def messages(pairs):
    return [(Features(texts={"text": text}), label) for text, label in pairs]


@pytest.fixture(scope="module")
def sms():
    return messages((text, label) for label, text in rows("SMSSpamCollection.tsv"))


@pytest.fixture(scope="module")
def mail():
    with tarfile.open(needs.data("text/spamassassin.tar.xz")) as archive:
        raw = {item.name: archive.extractfile(item).read() for item in archive if item.isfile()}
    index = map(str.split, needs.data("text/spamassassin.index").read_text().splitlines())
    return [
        (Features(texts={name: text for name, text in parse_mail(raw[path]).items() if text}), y)
        for y, path in index
    ]


@pytest.mark.parametrize(
    ("corpus", "name", "min_accuracy", "max_percent_above_roc"),
    [
        ("sms", "linear", 0.986, 0.6),
        ("sms", "multinomial-nb", 0.984, 0.8),
        ("mail", "linear", 0.985, 0.14),
        ("mail", "multinomial-nb", 0.975, 0.45),
    ],
)
def test_filters_spam(request, corpus, name, min_accuracy, max_percent_above_roc):
    examples = request.getfixturevalue(corpus)
    guesses = run(registry.create(name, "classification"), examples)
    is_spam = np.array([y == "spam" for _, y in examples])
    spamminess = np.array([guess.get("spam", 0.0) if guess else 0.5 for guess in guesses])
    hits = [bool(g) and likeliest(g) == y for g, (_, y) in zip(guesses, examples, strict=True)]
    assert np.mean(hits) >= min_accuracy
    assert 100 * (1 - roc_auc_score(is_spam, spamminess)) <= max_percent_above_roc

    bins = (spamminess * 5).astype(int)
    calibration_error = np.abs(np.bincount(bins, spamminess - is_spam)).sum() / len(examples)
    assert calibration_error < 0.02


def news():
    pairs = [(f"{title} {text}", label) for label, title, text in rows("ag_news_test.csv")]
    return pairs[:6_000], pairs[6_000:]


def claims():
    return [[(row[2], row[1]) for row in rows(f"liar_{part}.tsv")] for part in ("train", "test")]


@pytest.mark.parametrize("split", [news, claims])
def test_naive_bayes_is_within_a_point_of_scikit_learn(split):
    train, test = split()
    batch = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*train, strict=True))
    model = trained("multinomial-nb", "classification", messages(train))
    accuracy = np.mean([likeliest(model.predict(x)) == y for x, y in messages(test)])
    assert accuracy >= batch.score(*zip(*test, strict=True)) - 0.01


@pytest.mark.parametrize(
    ("name", "target", "category", "test_size", "power", "limit"),
    [("temps", "actual", "week", 0.25, 1, 3.91), ("Prestige", "prestige", "type", 0.2, 2, 63.0)],
)
def test_one_pass_matches_batch_regression(name, target, category, test_size, power, limit):
    table = pd.read_csv(needs.data(f"textbook/{name}.csv"))
    numbers = table.drop(columns=target).select_dtypes("number").astype(float).sort_index(axis=1)
    examples = [
        (Features(row, {} if pd.isna(kind) else {category: kind}), float(y))
        for row, kind, y in zip(
            numbers.to_dict("records"), table[category], table[target], strict=True
        )
    ]
    errors = []
    for seed in range(20):
        train, test = train_test_split(examples, test_size=test_size, random_state=seed)
        model = trained("linear", "regression", train)
        errors += [abs(model.predict(x) - y) ** power for x, y in test]
    assert np.mean(errors) <= limit
