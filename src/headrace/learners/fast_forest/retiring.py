"""Removing columns from a packed forest: their inputs, codes, slopes and splits."""

from collections.abc import Set

import numpy as np
from numpy.typing import NDArray

from headrace.learners.fast_forest.arrays import PackedForest
from headrace.learners.fast_forest.columns import RowPacker
from headrace.learners.fast_forest.layout import CODE, CODES, NAMED_CODES, NUMBER, Records

Renumbering = NDArray[np.int64]
"""For each old input or code its new number, or -1."""


def without(
    names: Set[str], columns: RowPacker, packed: PackedForest
) -> tuple[RowPacker, PackedForest]:
    kinds = packed.inputs["kind"]
    stays = np.empty(len(kinds), np.bool_)
    stays[kinds == NUMBER] = [name not in names for name in columns.numbers]
    stays[kinds != NUMBER] = np.repeat([name not in names for name in columns.categories], 2)
    inputs = np.where(stays, stays.cumsum() - 1, -1)

    categories = {name: known for name, known in columns.categories.items() if name not in names}
    named = sorted(code for known in categories.values() for code in known.values())
    codes = np.arange(CODES)
    codes[:NAMED_CODES] = -1
    codes[named] = np.arange(len(named))
    left = RowPacker(
        [name for name in columns.numbers if name not in names],
        {
            name: {value: int(codes[code]) for value, code in known.items()}
            for name, known in categories.items()
        },
    )
    return left, _renumbered(packed, inputs, codes)


def _renumbered(packed: PackedForest, inputs: Renumbering, codes: Renumbering) -> PackedForest:
    stays = inputs >= 0
    window = packed.window[:, np.append(True, stays)]
    for column in 1 + np.flatnonzero(packed.inputs["kind"][stays] == CODE):
        present = window[:, column] >= 0
        window[present, column] = codes[window[present, column].astype(np.intp)]

    terms = np.zeros(1 + 2 * CODES, np.int64)
    terms[1::2][: len(inputs)], terms[2::2] = 1 + 2 * inputs, np.where(codes < 0, -1, 2 + 2 * codes)
    terms, value_codes = terms[packed.terms], codes[packed.codes]

    trees, ends = packed.trees.copy(), packed.trees["size"].cumsum()
    nodes, estimates = [], []
    for tree, end in enumerate(ends):
        part = slice(end - trees["size"][tree], end)
        kept, sources = _spliced(packed.nodes[part], inputs, codes)
        trees["size"][tree] = len(kept)
        nodes.append(kept)
        estimates.append(packed.estimates[part][sources])
    return packed._replace(
        inputs=packed.inputs[stays],
        trees=trees,
        nodes=np.concatenate(nodes),
        estimates=np.concatenate(estimates),
        window=window,
        codes=value_codes[value_codes >= 0],
        values=packed.values[value_codes >= 0],
        terms=terms[terms >= 0],
        linear=packed.linear[terms >= 0],
    )


def _spliced(nodes: Records, inputs: Renumbering, codes: Renumbering) -> tuple[Records, list[int]]:
    """Replace each test of a retired input by its side for missing values. Say which nodes stay."""
    lefts, missing_left = nodes["left"].tolist(), nodes["missing_left"].tolist()
    is_retired = [False] * len(nodes)
    for branch in np.flatnonzero(nodes["left"]).tolist():
        is_retired[branch] = inputs[nodes["input"][branch]] < 0

    def replacement(node: int) -> int:
        while is_retired[node]:
            node = lefts[node] + (not missing_left[node])
        return node

    sources, depths, new_lefts = [replacement(0)] if lefts else [], [0], []
    for place, node in enumerate(sources):  # The list grows as it is walked.
        new_lefts.append(len(sources) if lefts[node] else 0)
        if lefts[node]:
            sources += replacement(lefts[node]), replacement(lefts[node] + 1)
            depths += [depths[place] + 1] * 2
    kept = nodes[sources]
    kept["left"], kept["depth"] = new_lefts, depths[: len(kept)]
    branches = kept["left"] > 0
    kept["input"][branches] = inputs[kept["input"][branches]]
    coded = branches & (kept["equals"] > 0) & (kept["threshold"] >= 0) & (kept["threshold"] < CODES)
    kept["threshold"][coded] = codes[kept["threshold"][coded].astype(np.intp)]
    return kept, sources
