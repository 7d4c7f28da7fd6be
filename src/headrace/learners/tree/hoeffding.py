"""A Hoeffding tree that does not wait to be sure, and that prunes itself.

Above are settled splits. Each node just below them holds its examples, and from time to time
regrows a whole subtree from them. When Hoeffding's test confirms that subtree's top split,
the split is settled and the examples go down to its children.
"""

from msgspec import Struct, field

from headrace.learners.preprocessing.encoding import Row
from headrace.learners.river_private import hoeffding_bound
from headrace.learners.tree.examples import HEAD, MIN_SIDE, Cut, Examples
from headrace.learners.tree.growth import TreeParameters, divide, grow
from headrace.learners.tree.node import EncodedTarget, Node, credit_splits

MAX_EXAMPLES = 1_000
"""A node holds at most this many."""

_MIN_TO_SETTLE = 200  # The test chooses an input. Its threshold needs examples too.
_ROOM_FOR_HOLDERS = 8  # A node holds fewer examples if the tree could not afford so many nodes.
_BYTES_PER_NODE = 450
_BYTES_PER_SUM = 70


class TreeState(Struct):
    root: Node = field(default_factory=lambda: Node(examples=Examples()))
    spent: int = 0
    """Bytes of nodes at the last review, and of those grown since."""
    next_review: int = 0


class HoeffdingTree:
    def __init__(self, parameters: TreeParameters, size: float, state: TreeState) -> None:
        self.parameters = parameters
        self.size = size
        self.state = state

    def leaf(self, row: Row) -> Node:
        node, prune = self.state.root, self.parameters.prune
        while split := node.used_split(prune):
            node = split.child(row)
        return node

    def learn(self, row: Row, lesson: EncodedTarget, weight: float) -> None:
        path = [self.state.root]
        while split := path[-1].split:
            path.append(split.child(row))
        if len(path) > 1:
            credit_splits(path, lesson, self.parameters.prune)
        capacity = self._capacity(len(row))
        for depth, node in enumerate(path):
            node.add(lesson, weight)
            if (examples := node.examples) is not None:
                if len(examples) > capacity and HEAD + len(row) > examples.columns:
                    examples.replace(examples.table()[-capacity:])  # Before widening them all.
                examples.add(weight, *lesson, row)
                if len(examples) >= capacity or examples.fresh >= self._grace(examples):
                    self._regrow(node, examples, depth, capacity)
                    return
        if self.state.root.count >= self.state.next_review:
            self._review(len(row))

    def renumber(self, places: dict[int, int]) -> None:
        """Keep only these inputs. A test of another gives way to its side for missing values."""
        for node, _ in self.state.root.walk():
            while (split := node.split) and split.input not in places:
                is_used = node.used_split(self.parameters.prune)
                heir = split.child([]) if is_used else Node(weight=node.weight, sums=node.sums)
                node.split, node.weight, node.sums = heir.split, heir.weight, heir.sums
                if node.settled_at:
                    node.examples, node.settled_at = heir.examples, heir.settled_at and node.count
            if node.split:
                node.split.input = places[node.split.input]
            if node.examples is not None:
                node.examples.keep_inputs(list(places))
        self.state.next_review = 0

    def describe(self) -> dict[str, int]:
        depths = [depth for _, depth in self.state.root.walk(self.parameters.prune)]
        return {"leaves": (len(depths) + 1) // 2, "depth": max(depths)}

    def _capacity(self, width: int) -> int:
        affordable = int(self.size / (_ROOM_FOR_HOLDERS * 8 * (HEAD + width)))
        return max(min(affordable, MAX_EXAMPLES), 4 * MIN_SIDE)

    def _grace(self, examples: Examples) -> float:
        """Wait longer as the tree ages: short waits suit small data, and long ones are fast."""
        return max(self.parameters.grace_period, len(examples) / 5, self.state.root.count / 16)

    def _regrow(self, node: Node, examples: Examples, depth: int, capacity: int) -> None:
        table, examples.fresh = examples.table(), 0
        grown, cut = grow(table, depth, self.parameters)
        spent = self.state.spent + _bytes(grown) - _bytes(node)
        if spent > self.size:
            node.examples = None
            return
        self.state.spent = spent
        node.weight, node.sums, node.split = grown.weight, grown.sums, grown.split
        full = len(table) >= capacity
        if cut and node.split and (full or self._is_sure(cut, len(table))):
            node.examples, node.settled_at = None, node.count
            if depth + 1 < self.parameters.max_depth:
                children = node.split.left, node.split.right
                for child, side in zip(children, divide(table, node.split), strict=True):
                    child.examples = Examples()
                    child.examples.replace(side)
        elif full:
            node.failed_at = node.count
            examples.replace(table[-(capacity // 2) :])

    def _is_sure(self, cut: Cut, count: int) -> bool:
        """Apply the test of River's regression tree, whose merits are falls in variance too."""
        bound = hoeffding_bound(1.0, self.parameters.delta, count)
        clear = cut.runner_up / cut.gain < 1 - bound
        return count >= _MIN_TO_SETTLE and (clear or bound < self.parameters.tau)

    def _review(self, width: int) -> None:
        """Undo splits that do not pay, and let busy nodes take turns at holding examples."""
        state, capacity = self.state, self._capacity(width)
        frontier = self._prune(state.root, 0)
        state.spent = _bytes(state.root)
        if state.spent > 2 * self.size and state.root.split:  # New classes have swollen it.
            self.state = TreeState()
            return
        holders = max(int((self.size - state.spent) / (8 * (HEAD + width) * capacity)), 1)
        frontier.sort(key=lambda node: node.failed_at - node.count)
        for rank, node in enumerate(frontier):
            if rank >= holders:
                node.examples = None
            elif node.examples is None:
                node.examples = Examples()
        state.next_review = state.root.count + capacity

    def _prune(self, node: Node, depth: int) -> list[Node]:
        """Undo settled splits that have had their chance. List the nodes that may grow."""
        if node.settled_at and node.split:
            on_trial = node.count - node.settled_at < MAX_EXAMPLES
            if on_trial or node.used_split(self.parameters.prune):
                left, right = node.split.left, node.split.right
                return self._prune(left, depth + 1) + self._prune(right, depth + 1)
            node.split, node.settled_at = None, 0
        return [node] if depth < self.parameters.max_depth else []


def _bytes(top: Node) -> int:
    return sum(_BYTES_PER_NODE + _BYTES_PER_SUM * len(node.sums) for node, _ in top.walk())
