"""A regression tree's leaf: what it predicts, and where it would split."""

from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from river.tree.utils import BranchFactory

from headrace import stored
from headrace.learners.preprocessing.encoding import Row

MAX_EXAMPLES = 200
"""A leaf looks for a split among at most this many recent examples."""

_MEAN_FADE = 0.1
_LINE_RATE = 0.2  # The share of an error that one step takes back.
_ERROR_FADE = 0.05
_MIN_SIDE = 3  # Examples on each side of a split.


def dot(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    """Multiply without BLAS, whose last bits depend on the processor and its threads."""
    return float(np.add.reduce(a * b))


class Example(NamedTuple):
    row: Row
    """Readings, for thresholds."""
    scores: NDArray[np.float64]
    """A one and the z-scores, for the linear models."""
    step: NDArray[np.float64]
    """The change of slopes that takes back an error of one."""


@dataclass(slots=True)
class Leaf:
    """Blends a fading mean with a linear model, trusting the one that has erred less."""

    depth: int
    count: int
    mean: float
    slopes: NDArray[np.float64]
    mean_error: float = 0.0
    line_error: float = 0.0
    inputs: list[int] = field(default_factory=list)
    """The random subset of inputs that this leaf may split on."""
    examples: "array[float]" = field(default_factory=lambda: array("f"))
    """For each example its weight, its target and the drawn inputs."""
    total_weight: float = 0.0
    next_attempt: float = 0.0
    stats: None = None
    """River hands this on to a branch. Nothing reads it."""

    def predict(self, example: Example) -> float:
        errors = self.mean_error + self.line_error
        if not errors:
            return self.mean
        line = dot(self.slopes, example.scores)
        return self.mean + (line - self.mean) * self.mean_error / errors

    def learn(self, example: Example, y: float) -> None:
        """Count each example once: bagging weights would only make the fading erratic."""
        off_mean, off_line = y - self.mean, y - dot(self.slopes, example.scores)
        self.count += 1
        if self.count == 1:
            self.mean = self.slopes[0] = y
            return
        self.mean_error += _ERROR_FADE * (off_mean * off_mean - self.mean_error)
        self.line_error += _ERROR_FADE * (off_line * off_line - self.line_error)
        self.mean += off_mean * max(1 / self.count, _MEAN_FADE)
        self.slopes += _LINE_RATE * off_line * example.step

    def keep(self, row: Row, y: float, weight: float) -> None:
        self.examples.fromlist([weight, y, *[row[index] for index in self.inputs]])
        self.total_weight += weight

    @property
    def full(self) -> bool:
        return len(self.examples) >= MAX_EXAMPLES * (2 + len(self.inputs))

    def deactivate(self) -> None:
        """Drop the examples and the drawn inputs, to try again with others."""
        self.inputs, self.examples = [], array("f")
        self.total_weight = self.next_attempt = 0.0

    def manage_memory(self, *_: Any) -> None:
        """River calls this after a failed attempt. The examples are bounded already."""

    def best_split_suggestions(self, *_: Any) -> list[BranchFactory]:
        """Offer River the best cuts of the two best inputs, by reduction of variance."""
        table = np.array(self.examples, np.float64).reshape(-1, 2 + len(self.inputs))
        if len(table) < 2 * _MIN_SIDE:
            return []
        weights, targets, values = table[:, 0], table[:, 1], table[:, 2:]
        order = values.argsort(axis=0, kind="stable")
        values = np.take_along_axis(values, order, axis=0)
        mean = (weights * targets).sum() / self.total_weight
        cuts = slice(_MIN_SIDE - 1, len(table) - _MIN_SIDE)
        left = weights[order].cumsum(axis=0)[cuts]
        excess = (weights * (targets - mean))[order].cumsum(axis=0)[cuts]
        merits = excess**2 / (left * (self.total_weight - left))
        merits[values[cuts] == values[1:][cuts]] = 0.0
        best = merits.max(axis=0)
        ranking = (-best).argsort(kind="stable")
        column = ranking[0]
        if not best[column] > 0:
            return []
        cut = int(merits[:, column].argmax())
        size = cut + _MIN_SIDE
        shift, weight = float(excess[cut, column]), float(left[cut, column])
        children = [
            self._child(size, float(mean) + shift / weight),
            self._child(len(table) - size, float(mean) - shift / (self.total_weight - weight)),
        ]
        threshold = float(values[size - 1, column] + values[size, column]) / 2
        runner_up = float(best[ranking[1]]) if len(ranking) > 1 else 0.0
        return [
            BranchFactory(runner_up),
            BranchFactory(float(best[column]), self.inputs[column], threshold, children),
        ]

    def _child(self, count: int, mean: float) -> "Leaf":
        slopes = self.slopes.copy()
        return Leaf(self.depth + 1, count, mean, slopes, self.mean_error, self.line_error)

    def dump(self) -> stored.trees.Leaf:
        return stored.trees.Leaf(
            self.depth,
            self.count,
            self.mean,
            self.slopes.astype("<f8").tobytes(),
            self.mean_error,
            self.line_error,
            self.inputs,
            np.array(self.examples, "<f4").tobytes(),
            self.total_weight,
            self.next_attempt,
        )

    @classmethod
    def restore(cls, state: stored.trees.Leaf) -> Self:
        return cls(
            state.depth,
            state.count,
            state.mean,
            np.frombuffer(state.slopes, "<f8").astype(np.float64),
            state.mean_error,
            state.line_error,
            state.inputs,
            array("f", np.frombuffer(state.examples, "<f4").tolist()),
            state.total_weight,
            state.next_attempt,
        )
