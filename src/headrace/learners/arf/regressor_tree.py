"""A Hoeffding regression tree with random subspaces and adaptive leaves, in bounded memory.

Unlike `tree.hoeffding` it never regrows or prunes, and its inputs are never missing, so its
search for a split is a shorter one.
"""

from array import array
from collections.abc import Iterator
from random import Random
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.arf.base import ForestParameters
from headrace.learners.preprocessing.encoding import Row
from headrace.learners.tree.growth import MIN_SIDE, passes_hoeffding_test
from headrace.learners.tree.node import Node, parent_of

_MAX_EXAMPLES = 200  # A leaf looks for a split among at most this many examples,
_MAX_DRAWN = 64  # and this many inputs.
_BACKOFF = 1.5  # A leaf that fails to split waits for this many times the weight it has.
_BYTES_PER_LEAF = 1_000
_MEAN_FADE = 0.1
_ERROR_FADE = 0.05
_LEARNING_RATE = 0.2  # The share of an error that one step of the linear model takes back.


def dot(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    """Multiply without BLAS, whose last bits depend on the processor and its threads."""
    return float(np.add.reduce(a * b))


class LeafInputs(NamedTuple):
    row: Row
    """On frozen scales, for thresholds."""
    scores: NDArray[np.float64]
    """A one and the z-scores, for the linear models."""
    step: NDArray[np.float64]
    """The change of slopes that takes back an error of one, as in normalised LMS."""


class Branch(Struct):
    input: int
    threshold: float
    children: "list[Branch | Leaf]"


class Leaf(Struct):
    """Blends a fading mean with a linear model, in favour of the one that has erred less."""

    depth: int
    count: int
    mean: float
    slopes: NDArray[np.float64]
    mean_error: float = 0.0
    linear_error: float = 0.0
    inputs: list[int] = []
    """The random subset of inputs that this leaf may split on."""
    examples: "array[float]" = field(default_factory=lambda: array("f"))
    """For each example its weight, its target and the drawn inputs."""
    total_weight: float = 0.0
    next_attempt: float = 0.0

    def predict(self, example: LeafInputs) -> float:
        errors = self.mean_error + self.linear_error
        if not errors:
            return self.mean
        linear = dot(self.slopes, example.scores)
        return self.mean + (linear - self.mean) * self.mean_error / errors

    def learn(self, example: LeafInputs, y: float) -> None:
        """Count each example once: bagging weights would only make the fading erratic."""
        off_mean, off_linear = y - self.mean, y - dot(self.slopes, example.scores)
        self.count += 1
        if self.count == 1:
            self.mean = self.slopes[0] = y
            return
        self.mean_error += _ERROR_FADE * (off_mean * off_mean - self.mean_error)
        self.linear_error += _ERROR_FADE * (off_linear * off_linear - self.linear_error)
        self.mean += off_mean * max(1 / self.count, _MEAN_FADE)
        self.slopes += _LEARNING_RATE * off_linear * example.step

    def clear_examples(self) -> None:
        """Drop the examples and the drawn inputs, to try again with others."""
        self.inputs, self.examples = [], array("f")
        self.total_weight = self.next_attempt = 0.0

    def try_split(self, delta: float, tau: float) -> Branch | None:
        """Give the split that reduces variance most, if it passes the Hoeffding test."""
        table = np.array(self.examples, np.float64).reshape(-1, 2 + len(self.inputs))
        if len(table) < 2 * MIN_SIDE:
            return None
        weights, targets, values, total = table[:, 0], table[:, 1], table[:, 2:], self.total_weight
        order = values.argsort(axis=0, kind="stable")
        values = np.take_along_axis(values, order, axis=0)
        mean = float((weights * targets).sum() / total)
        allowed = slice(MIN_SIDE - 1, len(table) - MIN_SIDE)
        left = weights[order].cumsum(axis=0)[allowed]
        excess = (weights * (targets - mean))[order].cumsum(axis=0)[allowed]
        gains = excess**2 / (left * (total - left))
        gains[values[allowed] == values[1:][allowed]] = 0.0
        best = gains.max(axis=0)
        *_, runner_up, gain = 0.0, *sorted(best.tolist())
        if not (gain > 0 and passes_hoeffding_test(gain, runner_up, total, delta, tau)):
            return None

        column = int(best.argmax())
        row = int(gains[:, column].argmax())
        count, shift, weight = row + MIN_SIDE, float(excess[row, column]), float(left[row, column])
        children: list[Branch | Leaf] = [
            self._child(count, mean + shift / weight),
            self._child(len(table) - count, mean - shift / (total - weight)),
        ]
        threshold = float(values[count - 1, column] + values[count, column]) / 2
        return Branch(self.inputs[column], threshold, children)

    def _child(self, count: int, mean: float) -> "Leaf":
        slopes = self.slopes.copy()
        return Leaf(self.depth + 1, count, mean, slopes, self.mean_error, self.linear_error)


class RegressionTree:
    def __init__(self, parameters: ForestParameters, random: Random, width: int) -> None:
        self.parameters, self.random = parameters, random
        self.initial_width = self.width = width
        self.growing = True
        self.root: Branch | Leaf = Leaf(depth=0, count=0, mean=0.0, slopes=np.zeros(1 + width))

    def predict(self, example: LeafInputs) -> float:
        return self._find(example.row)[0].predict(example)

    def learn(self, example: LeafInputs, y: float, weight: float) -> None:
        parameters, row = self.parameters, example.row
        leaf, parent = self._find(row)
        leaf.learn(example, y)
        if not self.growing or leaf.depth >= parameters.max_depth:
            return
        if not leaf.inputs:
            drawn = min(max(round(parameters.max_features * self.width), 1), _MAX_DRAWN)
            leaf.inputs = self.random.sample(range(self.width), drawn)
            leaf.next_attempt = float(parameters.grace_period)
        leaf.examples.fromlist([weight, y, *[row[index] for index in leaf.inputs]])
        leaf.total_weight = total = leaf.total_weight + weight
        is_full = len(leaf.examples) >= _MAX_EXAMPLES * (2 + len(leaf.inputs))
        if total < leaf.next_attempt and not is_full:
            return
        branch = leaf.try_split(parameters.delta, parameters.tau)
        if branch and parent:
            parent.children[parent.children[1] is leaf] = branch
        elif branch:
            self.root = branch
        elif is_full:
            leaf.clear_examples()
        else:
            leaf.next_attempt = max(_BACKOFF * total, total + parameters.grace_period)

    def leaf_depths(self) -> list[int]:
        return [leaf.depth for leaf in self._leaves()]

    def as_nodes(self) -> Node:
        def copied(node: Branch | Leaf) -> Node:
            if isinstance(node, Leaf):
                return Node(node.count, node.count, {0: node.count * node.mean})
            return parent_of(node.input, node.threshold, *map(copied, node.children))

        return copied(self.root)

    def extend(self, width: int) -> None:
        for leaf in self._leaves():
            leaf.slopes = np.concatenate([leaf.slopes, np.zeros(width - self.width)])
        self.width = width

    def renumber(self, indices: dict[int, int]) -> None:
        """Keep only these inputs. Replace a split on another by its side for missing values."""
        self.width, self.growing = max(len(indices), 1), True
        self.initial_width = min(self.initial_width, self.width)
        terms = [0, *(1 + old for old in indices)]

        def renumbered(node: Branch | Leaf) -> Branch | Leaf:
            if isinstance(node, Branch):
                if node.input not in indices:
                    return renumbered(node.children[node.threshold < 0])
                children = list(map(renumbered, node.children))
                return Branch(indices[node.input], node.threshold, children)
            node.slopes = np.pad(node.slopes[terms], (0, 1 + self.width - len(terms)))
            if not all(old in indices for old in node.inputs):
                node.clear_examples()
            node.inputs = [indices[old] for old in node.inputs]
            return node

        self.root = renumbered(self.root)

    def limit(self, max_bytes: float) -> bool:
        leaves = self._leaves()
        leaf_bytes = len(leaves) * (_BYTES_PER_LEAF + 8 * self.width)
        if (
            self.growing
            and leaf_bytes + 4 * sum(len(leaf.examples) for leaf in leaves) >= max_bytes
        ):
            self.growing = False
            for leaf in leaves:
                leaf.clear_examples()
        return leaf_bytes > 2 * max_bytes and len(leaves) > 1

    def dump(self) -> stored.trees.RegressionTree:
        nodes = list(map(_dump_node, self._nodes()))
        return stored.trees.RegressionTree(self.initial_width, self.width, self.growing, nodes)

    @classmethod
    def load(
        cls, parameters: ForestParameters, random: Random, state: stored.trees.RegressionTree
    ) -> Self:
        tree = cls(parameters, random, state.width)
        tree.initial_width, tree.growing = state.initial_width, state.growing
        tree.root = _load_node(iter(state.nodes))
        return tree

    def _find(self, row: Row) -> tuple[Leaf, Branch | None]:
        node, parent = self.root, None
        while isinstance(node, Branch):
            parent, node = node, node.children[row[node.input] > node.threshold]
        return node, parent

    def _nodes(self) -> Iterator[Branch | Leaf]:
        stack = [self.root]
        while stack:
            yield (node := stack.pop())
            if isinstance(node, Branch):
                stack += reversed(node.children)

    def _leaves(self) -> list[Leaf]:
        return [node for node in self._nodes() if isinstance(node, Leaf)]


def _dump_node(node: Branch | Leaf) -> stored.trees.Branch | stored.trees.Leaf:
    if isinstance(node, Branch):
        return stored.trees.Branch(node.input, node.threshold)
    slopes, examples = node.slopes.astype("<f8").tobytes(), np.array(node.examples, "<f4").tobytes()
    return replace(stored.trees.Leaf(**asdict(node)), slopes=slopes, examples=examples)


def _load_node(nodes: Iterator[stored.trees.Branch | stored.trees.Leaf]) -> Branch | Leaf:
    if isinstance(node := next(nodes), stored.trees.Branch):
        return Branch(node.input, node.threshold, [_load_node(nodes), _load_node(nodes)])
    slopes = np.frombuffer(node.slopes, "<f8").astype(np.float64)
    examples = array("f", np.frombuffer(node.examples, "<f4").tolist())
    return replace(Leaf(**asdict(node)), slopes=slopes, examples=examples)
