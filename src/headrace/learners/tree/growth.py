"""Growing a subtree from the examples that a node holds, and pruning it as it grows."""

from math import inf, log
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from headrace.learners.tree.examples import HEAD, Cut, Table, best_cut, slot_sums
from headrace.learners.tree.node import Node, Split

_HOPELESS = 0.5  # A cut that gains less than this share of its cost is not followed further.


class TreeParameters(Struct, frozen=True):
    max_depth: Annotated[int, Meta(ge=1, le=100)] = 20
    prune: bool = True
    split_cost: Annotated[float, Meta(ge=0, le=1_000)] = 1.0
    """What a split must gain to be kept, as a multiple of what chance alone would gain."""
    grace_period: Annotated[int, Meta(ge=1, le=1_000)] = 5
    delta: Annotated[float, Meta(gt=0, lt=1)] = 1e-7
    tau: Annotated[float, Meta(ge=0.01, le=1)] = 0.1
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0


def grow(table: Table, depth: int, parameters: TreeParameters) -> tuple[Node, Cut | None]:
    """Give the tree for these examples, and the cut at its top if it has one."""
    node = Node(len(table), float(table[:, 0].sum()), slot_sums(table))
    cut = best_cut(table, node.sums) if depth < parameters.max_depth else None
    if cut is None:
        return node, None
    cost = parameters.prune * parameters.split_cost * _gain_by_chance(cut, node)
    if cut.gain < _HOPELESS * cost:
        return node, None

    split = _split_at(cut, table)
    split.left, split.right = (
        grow(side, depth + 1, parameters)[0] for side in divide(table, split)
    )
    below = sum(child.split.saving for child in (split.left, split.right) if child.split)
    split.saving = cut.gain - cost + below
    if split.saving <= 0:
        return node, None
    node.split = split
    return node, cut


def _split_at(cut: Cut, table: Table) -> Split:
    if cut.below == inf:
        return Split(cut.input, inf, Node(), Node())
    values, gap = table[:, HEAD + cut.input], cut.above - cut.below
    missing_left = bool((values <= cut.below).sum() > (values > cut.below).sum())
    threshold, slack = cut.below + gap / 2, gap / 1e6
    if threshold + slack >= cut.above:  # No float lies between the two.
        threshold, slack = cut.below, 0.0
    return Split(cut.input, threshold, Node(), Node(), slack, missing_left)


def divide(table: Table, split: Split) -> tuple[Table, Table]:
    values = table[:, HEAD + split.input]
    left = (values <= split.threshold + split.slack) | (np.isnan(values) & split.missing_left)
    return table[left], table[~left]


def _gain_by_chance(cut: Cut, node: Node) -> float:
    """Estimate the best gain among so many cuts if the inputs said nothing of the target.

    Each would gain the variance times a chi-square, the largest of n of which is near 2 ln n.
    """
    variance = (cut.squares - cut.gain) / (node.count - 2)
    freedom = max(cut.slots - 1, 1)
    return variance * (2 + 2 * log(cut.choices) / freedom)
