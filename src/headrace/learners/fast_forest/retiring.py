"""Taking columns out of a forest's contents: their inputs, codes, slopes and splits."""

from collections.abc import Set

import numpy as np
from numpy.typing import NDArray

from headrace.learners.fast_forest.columns import Columns
from headrace.learners.fast_forest.contents import Contents
from headrace.learners.fast_forest.layout import CODE, CODES, NAMED_CODES, NUMBER, Records

Places = NDArray[np.int64]
"""For each old input or code its new number, or -1."""


def without(names: Set[str], columns: Columns, held: Contents) -> tuple[Columns, Contents]:
    kinds = held.inputs["kind"]
    stays = np.empty(len(kinds), np.bool_)
    stays[kinds == NUMBER] = [name not in names for name in columns.numbers]
    stays[kinds != NUMBER] = np.repeat([name not in names for name in columns.categories], 2)
    inputs = np.where(stays, stays.cumsum() - 1, -1)

    categories = {name: known for name, known in columns.categories.items() if name not in names}
    named = sorted(code for known in categories.values() for code in known.values())
    codes = np.arange(CODES)
    codes[:NAMED_CODES] = -1
    codes[named] = np.arange(len(named))
    left = Columns(
        [name for name in columns.numbers if name not in names],
        {
            name: {value: int(codes[code]) for value, code in known.items()}
            for name, known in categories.items()
        },
    )
    return left, _renumbered(held, inputs, codes)


def _renumbered(held: Contents, inputs: Places, codes: Places) -> Contents:
    stays = inputs >= 0
    window = held.window[:, np.append(True, stays)]
    for column in 1 + np.flatnonzero(held.inputs["kind"][stays] == CODE):
        present = window[:, column] >= 0
        window[present, column] = codes[window[present, column].astype(np.intp)]

    terms = np.zeros(1 + 2 * CODES, np.int64)
    terms[1::2][: len(inputs)], terms[2::2] = 1 + 2 * inputs, np.where(codes < 0, -1, 2 + 2 * codes)
    terms, value_codes = terms[held.terms], codes[held.codes]

    trees, ends = held.trees.copy(), held.trees["size"].cumsum()
    nodes, estimates = [], []
    for tree, end in enumerate(ends):
        part = slice(end - trees["size"][tree], end)
        kept, sources = _spliced(held.nodes[part], inputs, codes)
        trees["size"][tree] = len(kept)
        nodes.append(kept)
        estimates.append(held.estimates[part][sources])
    return held._replace(
        inputs=held.inputs[stays],
        trees=trees,
        nodes=np.concatenate(nodes),
        estimates=np.concatenate(estimates),
        window=window,
        codes=value_codes[value_codes >= 0],
        values=held.values[value_codes >= 0],
        terms=terms[terms >= 0],
        lines=held.lines[terms >= 0],
    )


def _spliced(nodes: Records, inputs: Places, codes: Places) -> tuple[Records, list[int]]:
    """Replace each test of a retired input by its side for missing values. Say which nodes stay."""
    lefts, missing_left = nodes["left"].tolist(), nodes["missing_left"].tolist()
    is_void = [False] * len(nodes)
    for branch in np.flatnonzero(nodes["left"]).tolist():
        is_void[branch] = inputs[nodes["input"][branch]] < 0

    def heir(node: int) -> int:
        while is_void[node]:
            node = lefts[node] + (not missing_left[node])
        return node

    sources, depths, new_lefts = [heir(0)] if lefts else [], [0], []
    for place, node in enumerate(sources):  # The list grows as it is walked.
        new_lefts.append(len(sources) if lefts[node] else 0)
        if lefts[node]:
            sources += heir(lefts[node]), heir(lefts[node] + 1)
            depths += [depths[place] + 1] * 2
    kept = nodes[sources]
    kept["left"], kept["depth"] = new_lefts, depths[: len(kept)]
    branches = kept["left"] > 0
    kept["input"][branches] = inputs[kept["input"][branches]]
    coded = branches & (kept["equals"] > 0) & (kept["threshold"] >= 0) & (kept["threshold"] < CODES)
    kept["threshold"][coded] = codes[kept["threshold"][coded].astype(np.intp)]
    return kept, sources
