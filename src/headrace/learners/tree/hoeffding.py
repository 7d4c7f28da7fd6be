"""A Hoeffding tree with provisional subtrees and online pruning, for classes or numbers.

The upper splits are fixed. Each node just below them buffers its examples, and from time to time
regrows a whole subtree from them. When the Hoeffding test confirms that subtree's top split,
the split is fixed and the examples go down to its children.
"""

from headrace import stored
from headrace.learners.preprocessing.encoding import Row
from headrace.learners.tree.growth import (
    MIN_SIDE,
    TreeParameters,
    grow,
    partition,
    passes_hoeffding_test,
)
from headrace.learners.tree.node import FIRST_INPUT, EncodedTarget, LeafExamples, Node, score_splits

_MAX_EXAMPLES = 1_000  # In one node's buffer.
_MIN_TO_FIX = 200  # The test chooses an input. Its threshold needs examples too.
_MIN_BUFFERS = 8  # Buffers are made smaller if the tree could not afford this many.
_BYTES_PER_NODE = 450
_BYTES_PER_SUM = 70


class HoeffdingTree:
    def __init__(self, parameters: TreeParameters, max_bytes: float) -> None:
        self.parameters, self.max_bytes = parameters, max_bytes
        self._clear()

    def leaf(self, row: Row) -> Node:
        node, prune = self.root, self.parameters.prune
        while split := node.used_split(prune):
            node = split.child(row)
        return node

    def learn(self, row: Row, target: EncodedTarget, weight: float) -> None:
        path = [self.root]
        while split := path[-1].split:
            path.append(split.child(row))
        if len(path) > 1:
            score_splits(path, target, self.parameters.prune)
        capacity = self._capacity(len(row))
        for depth, node in enumerate(path):
            node.add(target, weight)
            if (examples := node.examples) is not None:
                if len(examples) > capacity and FIRST_INPUT + len(row) > examples.columns:
                    examples.replace(examples.table()[-capacity:])  # Before widening them all.
                examples.add(weight, target, row)
                if len(examples) >= capacity or examples.fresh >= self._grace_period(examples):
                    self._regrow(node, examples, depth, capacity)
                    return
        if self.root.count >= self.next_review:
            self._review(len(row))

    def renumber(self, indices: dict[int, int]) -> None:
        """Keep only these inputs. Replace a split on another by its side for missing values."""
        for node, _ in self.root.walk():
            while (split := node.split) and split.input not in indices:
                is_used = node.used_split(self.parameters.prune)
                kept = split.child([]) if is_used else Node(weight=node.weight, sums=node.sums)
                node.split, node.weight, node.sums = kept.split, kept.weight, kept.sums
                if node.fixed_at:
                    node.examples, node.fixed_at = kept.examples, kept.fixed_at and node.count
            if node.split:
                node.split.input = indices[node.split.input]
            if node.examples is not None:
                node.examples.keep_inputs(list(indices))
        self.next_review = 0

    def describe(self) -> dict[str, int]:
        depths = [depth for _, depth in self.root.walk(self.parameters.prune)]
        return {"leaves": (len(depths) + 1) // 2, "depth": max(depths)}

    def dump(self) -> stored.trees.HoeffdingTree:
        return stored.convert(self, stored.trees.HoeffdingTree)

    def load(self, state: stored.trees.HoeffdingTree) -> None:
        self.root = stored.convert(state.root, Node)
        self.used_bytes, self.next_review = state.used_bytes, state.next_review

    def _clear(self) -> None:
        self.root = Node(examples=LeafExamples())
        self.used_bytes = 0  # Of the nodes at the last review, and of those grown since.
        self.next_review = 0

    def _capacity(self, width: int) -> int:
        affordable = int(self.max_bytes / (_MIN_BUFFERS * 8 * (FIRST_INPUT + width)))
        return max(min(affordable, _MAX_EXAMPLES), 4 * MIN_SIDE)

    def _grace_period(self, examples: LeafExamples) -> float:
        """Wait longer as the tree ages: short waits suit small data, and long ones are fast."""
        return max(self.parameters.grace_period, len(examples) / 5, self.root.count / 16)

    def _regrow(self, node: Node, examples: LeafExamples, depth: int, capacity: int) -> None:
        table, examples.fresh = examples.table(), 0
        grown, best = grow(table, depth, self.parameters)
        used_bytes = self.used_bytes + _bytes(grown) - _bytes(node)
        if used_bytes > self.max_bytes:
            node.examples = None
            return
        self.used_bytes = used_bytes
        node.weight, node.sums, node.split = grown.weight, grown.sums, grown.split
        full = len(table) >= capacity
        test = len(table), self.parameters.delta, self.parameters.tau
        confirmed = best and passes_hoeffding_test(best.gain, best.runner_up, *test)
        if node.split and (full or (confirmed and len(table) >= _MIN_TO_FIX)):
            node.examples, node.fixed_at = None, node.count
            if depth + 1 < self.parameters.max_depth:
                children = node.split.left, node.split.right
                for child, side in zip(children, partition(table, node.split), strict=True):
                    child.examples = LeafExamples()
                    child.examples.replace(side)
        elif full:
            node.failed_at = node.count
            examples.replace(table[-(capacity // 2) :])

    def _review(self, width: int) -> None:
        """Prune, and give buffers to the nodes that have seen most since their last failure."""
        capacity = self._capacity(width)
        frontier = self._prune(self.root, 0)
        self.used_bytes = _bytes(self.root)
        if self.used_bytes > 2 * self.max_bytes and self.root.split:
            self._clear()  # New classes have enlarged every node.
            return
        buffers = max(
            int((self.max_bytes - self.used_bytes) / (8 * (FIRST_INPUT + width) * capacity)), 1
        )
        frontier.sort(key=lambda node: node.failed_at - node.count)
        for rank, node in enumerate(frontier):
            if rank >= buffers:
                node.examples = None
            elif node.examples is None:
                node.examples = LeafExamples()
        self.next_review = self.root.count + capacity

    def _prune(self, node: Node, depth: int) -> list[Node]:
        """Remove fixed splits that save nothing after a trial. List the nodes that may grow."""
        if node.fixed_at and node.split:
            on_trial = node.count - node.fixed_at < _MAX_EXAMPLES
            if on_trial or node.used_split(self.parameters.prune):
                left, right = node.split.left, node.split.right
                return self._prune(left, depth + 1) + self._prune(right, depth + 1)
            node.split, node.fixed_at = None, 0
        return [node] if depth < self.parameters.max_depth else []


def _bytes(top: Node) -> int:
    return sum(_BYTES_PER_NODE + _BYTES_PER_SUM * len(node.sums) for node, _ in top.walk())
