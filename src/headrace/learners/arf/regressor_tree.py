"""River's Hoeffding tree for regression, with leaves that are bounded and free of units."""

from collections.abc import Iterator
from random import Random
from typing import Any, Self

import numpy as np

from headrace import stored
from headrace.learners.arf.base import ForestParameters
from headrace.learners.arf.regressor_leaf import Example, Leaf
from headrace.learners.river_private import Branch, GrowingRegressor
from headrace.learners.tree.node import Node, joined

MAX_DRAWN = 64
_BYTES_PER_LEAF = 1_000
_BACKOFF = 1.5  # A leaf that fails to split waits for this many times the weight it has.


class NumberTree(GrowingRegressor):
    def __init__(self, parameters: ForestParameters, width: int, random: Random) -> None:
        super().__init__(
            grace_period=parameters.grace_period,
            max_depth=parameters.max_depth,
            delta=parameters.delta,
            tau=parameters.tau,
        )
        self.share = parameters.max_features
        self.random = random
        self.planted_width = self.width = width
        self.growing = True
        self.root = Leaf(depth=0, count=0, mean=0.0, slopes=np.zeros(1 + width))

    def predict(self, example: Example) -> float:
        return self._find(example)[0].predict(example)

    def learn(self, example: Example, y: float, weight: float) -> None:
        leaf, parent = self._find(example)
        leaf.learn(example, y)
        if not self.growing or leaf.depth >= self.max_depth:
            return
        if not leaf.inputs:
            leaf.inputs = self.random.sample(range(self.width), self._drawn())
            leaf.next_attempt = float(self.grace_period)
        leaf.keep(example.row, y, weight)
        if leaf.total_weight >= leaf.next_attempt or leaf.full:
            self.try_to_split(leaf, parent, int(parent is not None and parent.children[1] is leaf))
            leaf.next_attempt = max(
                _BACKOFF * leaf.total_weight, leaf.total_weight + self.grace_period
            )
            if leaf.full:
                leaf.deactivate()

    def _find(self, example: Example) -> tuple[Leaf, Branch | None]:
        row, node, parent = example.row, self.root, None
        while type(node) is Branch:
            parent, node = node, node.children[row[node.feature] > node.threshold]
        return node, parent

    def _drawn(self) -> int:
        return min(max(round(self.share * self.width), 1), MAX_DRAWN)

    def _nodes(self) -> Iterator[Any]:
        stack = [self.root]
        while stack:
            yield (node := stack.pop())
            if type(node) is Branch:
                stack += reversed(node.children)

    def _leaves(self) -> list[Leaf]:
        return [node for node in self._nodes() if type(node) is Leaf]

    @property
    def leaves(self) -> int:
        return len(self._leaves())

    @property
    def depth(self) -> int:
        return max(leaf.depth for leaf in self._leaves())

    def as_nodes(self) -> Node:
        """Copy the tree, to be shown."""
        built: list[Node] = []
        for node in reversed(list(self._nodes())):
            if type(node) is Leaf:
                built.append(Node(node.count, node.count, {0: node.count * node.mean}))
            else:
                built.append(joined(node.feature, node.threshold, built.pop(), built.pop()))
        return built[0]

    def extend(self, width: int) -> None:
        for leaf in self._leaves():
            leaf.slopes = np.concatenate([leaf.slopes, np.zeros(width - self.width)])
        self.width = width

    def renumber(self, places: dict[int, int]) -> None:
        """Keep only these inputs. A test of another gives way to its side for missing values."""

        def heir(node: Any) -> Any:
            while type(node) is Branch and node.feature not in places:
                node = node.children[node.threshold < 0]
            return node

        self.root, self.width, self.growing = heir(self.root), max(len(places), 1), True
        self.planted_width = min(self.planted_width, self.width)
        terms = [0, *(1 + old for old in places)]
        for node in self._nodes():
            if type(node) is Branch:
                children: Any = list(map(heir, node.children))  # A list, whatever River declares.
                node.feature, node.children = places[node.feature], children
            else:
                node.slopes = np.pad(node.slopes[terms], (0, 1 + self.width - len(terms)))
                if all(old in places for old in node.inputs):
                    node.inputs = [places[old] for old in node.inputs]
                else:
                    node.deactivate()

    def limit(self, size: float) -> bool:
        leaves = self._leaves()
        lasting = len(leaves) * (_BYTES_PER_LEAF + 8 * self.width)
        if self.growing and lasting + 4 * sum(len(leaf.examples) for leaf in leaves) >= size:
            self.growing = False
            for leaf in leaves:
                leaf.deactivate()
        return lasting > 2 * size and len(leaves) > 1

    def dump(self) -> stored.trees.NumberTree:
        nodes = [
            node.dump() if type(node) is Leaf else stored.trees.Branch(node.feature, node.threshold)
            for node in self._nodes()
        ]
        return stored.trees.NumberTree(self.planted_width, self.width, self.growing, nodes)

    @classmethod
    def restore(
        cls, parameters: ForestParameters, random: Random, state: stored.trees.NumberTree
    ) -> Self:
        tree = cls(parameters, state.width, random)
        tree.planted_width, tree.growing = state.planted_width, state.growing
        built: list[Any] = []
        for node in reversed(state.nodes):
            if isinstance(node, stored.trees.Leaf):
                built.append(Leaf.restore(node))
            else:
                left, right = built.pop(), built.pop()
                built.append(Branch(None, node.input, node.threshold, left.depth - 1, left, right))
        (tree.root,) = built
        return tree
