"""Small seeded streams, and ways to run a model on them."""

from math import isnan
from random import Random

import msgspec

from headrace.learners import registry
from headrace.learners.model import Features, likeliest
from headrace.stored import models

COLOURS = ["blue", "green", "red"]


def stream(task, size, seed=0):
    """Events whose label shows in `signal`, in `colour` and in `note`, but not in `noise`."""
    random = Random(seed)
    for _ in range(size):
        level = random.randrange(3)
        x = Features(
            numbers={"noise": random.gauss(0, 1), "signal": level + random.gauss(0, 0.15)},
            categories={"colour": COLOURS[level] if random.random() < 0.9 else "grey"},
            texts={"note": f"a {COLOURS[level]} thing"},
        )
        y = COLOURS[level] if task == "classification" else 10 * level + random.gauss(0, 1)
        yield x, None if task == "unsupervised" else y


def events(rows):
    """Turn rows of numbers into events with columns c000, c001 and so on. NaN is missing."""
    return [
        Features({f"c{i:03}": float(value) for i, value in enumerate(row) if not isnan(value)})
        for row in rows
    ]


def numbers_only(examples):
    return [(Features(x.numbers), y) for x, y in examples]


def run(model, examples):
    """Predict each example and then learn it."""
    guesses = []
    for x, y in examples:
        guesses.append(model.predict(x))
        model.learn(x, y)
    return guesses


def loss(model, examples):
    """Give the error rate or the mean absolute error of a run."""
    examples = list(examples)
    losses = [
        likeliest(guess) != y if isinstance(y, str) else abs(guess - y)
        for guess, (_, y) in zip(run(model, examples), examples, strict=True)
        if guess is not None
    ]
    return sum(losses) / len(losses)


def trained(name, task, examples, **parameters):
    model = registry.create(name, task, parameters)
    for x, y in examples:
        model.learn(x, y)
    return model


def stored(model):
    return msgspec.msgpack.encode(model.dump())


def restored(name, task, data, **parameters):
    model = registry.create(name, task, parameters)
    model.load(msgspec.msgpack.decode(data, type=models.Model))
    return model
