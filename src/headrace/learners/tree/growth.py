"""CART on a node's buffered examples: exact splits, and cost-complexity pruning."""

from math import inf, log, sqrt
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from headrace.learners.tree.node import FIRST_INPUT, BinarySplit, Node, Table

MIN_SIDE = 3
"""Examples on each side of a split."""

_MIN_GAIN = 0.5  # Nothing is grown below a split that gains less than this share of its cost.
_MAX_CLASSES = 20  # Splits are scored on the commonest classes.
_TIE = 1 - 1e-9  # Gains this close differ only by rounding, and the first input wins.


class TreeParameters(Struct, frozen=True):
    max_depth: Annotated[int, Meta(ge=1, le=100)] = 20
    prune: bool = True
    split_cost: Annotated[float, Meta(ge=0, le=1_000)] = 1.0
    """What a split must gain to be kept, as a multiple of what chance alone would gain."""
    grace_period: Annotated[int, Meta(ge=1, le=1_000)] = 5
    delta: Annotated[float, Meta(gt=0, lt=1)] = 1e-7
    tau: Annotated[float, Meta(ge=0.01, le=1)] = 0.1
    memory_mb: Annotated[float, Meta(ge=0.1, le=100_000)] = 32.0


class SplitCandidate(NamedTuple):
    input: int
    below: float
    above: float
    """The values on each side. Both are infinite if the split parts present from missing."""
    gain: float
    """The fall in the sum of squared errors."""
    runner_up: float
    """The gain of the best other input."""
    chance_gain: float
    """The best gain to expect if the inputs said nothing of the target."""


def passes_hoeffding_test(
    gain: float, runner_up: float, n: float, delta: float, tau: float
) -> bool:
    """Tell whether the best input is surely better than the next, or the two are a tie.

    This is FIMT-DD's test on the ratio of the gains, as in River's regression trees.
    """
    bound = sqrt(log(1 / delta) / (2 * n))
    return runner_up / gain < 1 - bound or bound < tau


def grow(
    table: Table, depth: int, parameters: TreeParameters
) -> tuple[Node, SplitCandidate | None]:
    """Give the pruned tree for these examples, and the split at its root if it has one."""
    components = table[:, 1].astype(np.intp)
    totals = np.bincount(components, table[:, 0] * table[:, 2]).tolist()
    sums = {component: totals[component] for component in sorted(set(components.tolist()))}
    node = Node(len(table), float(table[:, 0].sum()), sums)
    best = _best_split(table, sums) if depth < parameters.max_depth else None
    if best is None:
        return node, None
    cost = parameters.prune * parameters.split_cost * best.chance_gain
    if best.gain < _MIN_GAIN * cost:
        return node, None

    split = _split_at(best, table)
    split.left, split.right = (
        grow(side, depth + 1, parameters)[0] for side in partition(table, split)
    )
    below = sum(child.split.saving for child in (split.left, split.right) if child.split)
    split.saving = best.gain - cost + below
    if split.saving <= 0:
        return node, None
    node.split = split
    return node, best


def partition(table: Table, split: BinarySplit) -> tuple[Table, Table]:
    values = table[:, FIRST_INPUT + split.input]
    left = (values <= split.threshold + split.slack) | (np.isnan(values) & split.missing_left)
    return table[left], table[~left]


def _split_at(best: SplitCandidate, table: Table) -> BinarySplit:
    if best.below == inf:
        return BinarySplit(best.input, inf, Node(), Node())
    values, gap = table[:, FIRST_INPUT + best.input], best.above - best.below
    missing_left = bool((values <= best.below).sum() > (values > best.below).sum())
    threshold, slack = best.below + gap / 2, gap / 1e6
    if threshold + slack >= best.above:  # No float lies between the two.
        threshold, slack = best.below, 0.0
    return BinarySplit(best.input, threshold, Node(), Node(), slack, missing_left)


def _best_split(table: Table, sums: dict[int, float]) -> SplitCandidate | None:
    """Try every threshold of every input, and whether the input is missing."""
    missing = np.isnan(table[:, FIRST_INPUT:])
    # Skip an input that was missing only before it first came: that would split on time.
    gappy = np.flatnonzero((missing[1:] > missing[:-1]).any(axis=0))
    best = _best_threshold(np.hstack([table, missing[:, gappy]]) if len(gappy) else table, sums)
    if best is None or best.input < missing.shape[1]:
        return best
    return best._replace(input=int(gappy[best.input - missing.shape[1]]), below=inf, above=inf)


def _best_threshold(table: Table, sums: dict[int, float]) -> SplitCandidate | None:
    """Score each input's thresholds on the examples that have that input."""
    if len(table) < 2 * MIN_SIDE or (table[:, 1:FIRST_INPUT] == table[0, 1:FIRST_INPUT]).all():
        return None
    counts = np.bincount(table[:, 1].astype(np.intp))
    commonest = (-counts).argsort(kind="stable")[:_MAX_CLASSES].tolist()
    sums = {component: sums[component] for component in commonest if counts[component] >= MIN_SIDE}
    if not sums:
        return None
    order = table[:, FIRST_INPUT:].argsort(axis=0, kind="stable")  # Missing values come last.
    values = np.take_along_axis(table[:, FIRST_INPUT:], order, axis=0)
    present = ~np.isnan(values)
    allowed = values[:-1] < values[1:]
    allowed[: MIN_SIDE - 1] = allowed[1 - MIN_SIDE :] = False
    allowed[: 1 - MIN_SIDE] &= present[MIN_SIDE:]
    if not allowed.any():
        return None

    gains, squares = _gains(table, sums, order, present)
    gains *= allowed
    best = gains.max(axis=0)
    gain = float(best.max())
    if not gain > 1e-9 * squares:
        return None
    column = int((best >= _TIE * gain).argmax())
    row = int((gains[:, column] >= _TIE * gain).argmax())
    best[column] = 0.0
    below, above = values[row : row + 2, column].tolist()
    # By chance, each split gains the variance times a chi-square. The largest of n is near 2 ln n.
    variance, freedom = (squares - gain) / (len(table) - 2), max(len(sums) - 1, 1)
    chance_gain = variance * (2 + 2 * log(allowed.sum()) / freedom)
    return SplitCandidate(column, below, above, gain, float(best.max()), chance_gain)


def _gains(
    table: Table, sums: dict[int, float], order: NDArray[np.intp], present: NDArray[np.bool]
) -> tuple[Table, float]:
    """Give the gain of a split after each sorted value, and the sum of squares without a split."""
    weights = table[:, 0]
    running = (weights[order] * present).cumsum(axis=0)
    left, total = running[:-1], np.maximum(running[-1], 1)
    excess, squares = np.zeros(left.shape), 0.0
    for component, target_sum in sums.items():
        off_mean = table[:, 2] * (table[:, 1] == component) - target_sum / weights.sum()
        squares += float((weights * off_mean * off_mean).sum())
        running = ((weights * off_mean)[order] * present).cumsum(axis=0)
        excess += np.square(running[:-1] - running[-1] * left / total)
    return excess * total / np.maximum(left * (total - left), 1), squares
