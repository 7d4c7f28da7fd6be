"""Allocating a forest's arrays within its memory budget."""

from math import ceil, inf

import numpy as np

from headrace.learners.fast_forest import layout
from headrace.learners.fast_forest.columns import RowPacker
from headrace.learners.fast_forest.layout import CODES, FlatForest, Scratch
from headrace.learners.fast_forest.parameters import Parameters

_LONGEST_WINDOW = 16_384
_SHORTEST_WINDOW = 32
_FEWEST_NODES = 15
_LEAST_SHARE = 1e-30  # A class's share stops fading here, short of slow subnormal numbers.


def allocate(
    parameters: Parameters, classifies: bool, columns: RowPacker, classes: int
) -> FlatForest:
    """Give half of the memory to nodes, three eighths to the window and the rest to `linear`."""
    inputs, outputs = _capacity(columns.inputs), _capacity(classes)
    trees, eighth = 2 * parameters.n_models, int(parameters.memory_mb * 2**20) // 8
    nodes = 4 * eighth // (trees * (layout.NODE.itemsize + 16 * outputs))
    nodes = max((nodes - 1) | 1, _FEWEST_NODES)  # A tree has an odd number.
    events = 3 * eighth // (8 * (1 + inputs) + 2 * trees)
    events = min(max(events, _SHORTEST_WINDOW), _LONGEST_WINDOW)
    terms = min(max(eighth // (16 * (1 + outputs)), 1), 1 + 2 * CODES)
    forest = FlatForest(
        settings=np.zeros(1, layout.SETTINGS),
        head=np.zeros(1, layout.HEAD),
        inputs=np.zeros(inputs, layout.INPUT),
        values=np.zeros(CODES, layout.VALUE),
        members=np.zeros(parameters.n_models, layout.MEMBER),
        trees=np.zeros(trees, layout.TREE),
        nodes=np.zeros((trees, nodes), layout.NODE),
        estimates=np.zeros((trees, nodes, 2, outputs)),
        window=np.full((events, 1 + inputs), np.nan),
        links=np.zeros((trees, events), np.uint16),
        linear=np.zeros((terms, 2, 1 + outputs)),
    )
    forest.inputs["centre"] = np.nan  # Until it is measured, an input scores 0.
    forest.settings["classifies"], forest.settings["max_depth"] = classifies, parameters.max_depth
    set_shape(forest, parameters, columns, classes)
    return forest


def scratch_for(forest: FlatForest) -> Scratch:
    inputs, outputs = len(forest.inputs), forest.estimates.shape[-1]
    return Scratch(
        row=np.zeros(inputs),
        leaves=np.zeros(len(forest.trees), np.int64),
        experts=np.zeros((layout.EXPERTS, outputs)),
        target=np.zeros(outputs),
        terms=np.zeros(1 + inputs, np.int64),
        scores=np.zeros(1 + inputs),
        order=np.zeros(max(inputs, outputs), np.int64),
        examples=np.zeros(layout.MAX_EXAMPLES, layout.EXAMPLE),
        sample=np.zeros(max(len(forest.window), layout.MAX_EXAMPLES)),
        ranks=np.zeros(layout.MAX_TRIM),
        rows=np.zeros(layout.MAX_EXAMPLES, np.uint32),
        bins=np.zeros((layout.CANDIDATES + 3, 1 + outputs)),
        best=np.zeros(1, layout.SPLIT),
    )


def can_hold(forest: FlatForest, columns: RowPacker, classes: int) -> bool:
    return columns.inputs <= len(forest.inputs) and classes <= forest.estimates.shape[-1]


def set_shape(forest: FlatForest, parameters: Parameters, columns: RowPacker, classes: int) -> None:
    """Tell compiled code how much of the arrays is in use."""
    settings = forest.settings
    settings["numbers"], settings["inputs"] = len(columns.numbers), columns.inputs
    settings["outputs"] = classes or 1
    settings["draws"] = ceil(parameters.max_features * columns.inputs)


def start(forest: FlatForest, seed: int) -> None:
    """Set up a forest that has learned nothing."""
    head = forest.head
    head["seed"] = head["random"] = seed % 2**64
    head["trust"][0, layout.LONG_RUN] = 1.0
    forest.members["voter"] = 2 * np.arange(len(forest.members))
    if forest.settings["classifies"][0]:
        head["floor"], head["ceiling"], head["highest"] = _LEAST_SHARE, 1.0, 1.0
    else:
        head["lowest"], head["highest"] = inf, -inf


def _capacity(count: int) -> int:
    """Round up, so that the arrays are seldom rebuilt as columns and classes arrive.

    >>> [_capacity(count) for count in (0, 3, 8, 9, 54, 1000)]
    [1, 3, 8, 10, 56, 1024]
    """
    step = 1 << max(count.bit_length() - 3, 0)
    return max(-(-count // step) * step, 1)
