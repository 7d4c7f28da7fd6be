"""The parts of a forest that are in use, taken out of its arrays and put into others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.learners.fast_forest.layout import NO_EVENT, Floats, Forest, Records


class Contents(NamedTuple):
    head: Records
    inputs: Records
    members: Records
    trees: Records
    nodes: Records
    """Those of the first tree, then those of the second, and so on."""
    estimates: Floats
    window: Floats
    """Oldest event first."""
    links: NDArray[np.uint16]
    """Of the trees that are planted."""
    codes: NDArray[np.int64]
    """Which rows of `Forest.values` follow."""
    values: Records
    terms: NDArray[np.int64]
    """Which rows of `Forest.lines` follow."""
    lines: Floats


def take(forest: Forest) -> Contents:
    inputs, outputs = forest.settings["inputs"][0], forest.settings["outputs"][0]
    sizes = forest.trees["size"]
    slots = _latest_slots(forest, len(forest.window))
    codes, terms = np.flatnonzero(forest.values["count"]), np.flatnonzero(forest.lines[:, 0, 0])
    return Contents(
        head=forest.head,
        inputs=forest.inputs[:inputs],
        members=forest.members,
        trees=forest.trees,
        nodes=np.concatenate([forest.nodes[tree, :size] for tree, size in enumerate(sizes)]),
        estimates=np.concatenate(
            [forest.estimates[tree, :size, :, :outputs] for tree, size in enumerate(sizes)]
        ),
        window=forest.window[slots, : 1 + inputs],
        links=forest.links[sizes > 0].take(slots, axis=1),
        codes=codes,
        values=forest.values[codes],
        terms=terms,
        lines=forest.lines[terms, :, : 1 + outputs],
    )


def put(contents: Contents, forest: Forest) -> None:
    """Fill a new forest. If it has less room, the oldest events and newest nodes are dropped."""
    forest.head[:], forest.members[:] = contents.head, contents.members
    forest.trees[:] = contents.trees
    forest.inputs[: len(contents.inputs)] = contents.inputs
    forest.values[contents.codes] = contents.values
    fits = contents.terms < len(forest.lines)
    forest.lines[contents.terms[fits], :, : contents.lines.shape[2]] = contents.lines[fits]
    slots = _latest_slots(forest, len(forest.window))
    # A window that has grown must have no holes, so copies stand for the events that are gone.
    events = np.arange(len(contents.window) - len(slots), len(contents.window))
    forest.window[slots, : contents.window.shape[1]] = contents.window.take(events, 0, mode="wrap")
    held = events >= 0
    forest.links[np.ix_(contents.trees["size"] > 0, slots[held])] = contents.links[:, events[held]]
    start = 0
    for tree, size in enumerate(contents.trees["size"]):
        part = slice(start, start + size)
        _put_tree(forest, tree, contents.nodes[part], contents.estimates[part])
        start += size


def _put_tree(forest: Forest, tree: int, nodes: Records, estimates: Floats) -> None:
    # Children come in pairs, after their parents, so any odd number of first nodes is a tree.
    size = min(len(nodes), forest.nodes.shape[1])
    forest.trees["size"][tree] = size
    forest.estimates[tree, :size, :, : estimates.shape[2]] = estimates[:size]
    kept = forest.nodes[tree, :size]
    kept[:] = nodes[:size]
    pruned = kept["left"] >= size
    kept["left"][pruned], kept["newest"][pruned] = 0, NO_EVENT


def _latest_slots(forest: Forest, most: int) -> NDArray[np.int64]:
    learned, length = int(forest.head["learned"][0]), len(forest.window)
    return np.arange(learned - min(learned, length, most), learned) % length
