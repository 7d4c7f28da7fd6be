"""What a forest has learned, in the user's names and units."""

from typing import Any

import numpy as np

from headrace.learners.fast_forest.columns import RowPacker
from headrace.learners.fast_forest.layout import CODE, LONG_RUN, NUMBER, FlatForest, Record

_SHOWN_DEPTH = 4
_EXPERTS = "lasting leaves", "fading leaves", "steady line", "quick line"


def describe(forest: FlatForest, columns: RowPacker, classes: list[str] | None) -> dict[str, Any]:
    head = forest.head[0]
    voters = forest.members["voter"].tolist() if head["learned"] else []
    best = min(voters, key=lambda tree: forest.trees["error"][tree], default=None)
    return {
        "inputs": int(forest.settings["inputs"][0]),
        **{name: int(head[name]) for name in ("learned", "warnings", "drifts", "renewals")},
        "trust": dict(zip(_EXPERTS, head["trust"].tolist(), strict=True)),
        "trees": [_measure(forest, tree) for tree in voters],
        "tree": None if best is None else _TreeOutline(forest, best, columns, classes).node(0, 0),
    }


def _measure(forest: FlatForest, tree: int) -> dict[str, Any]:
    size, error = forest.trees[tree].tolist()
    depth = int(forest.nodes["depth"][tree, :size].max())
    return {"leaves": (size + 1) // 2, "depth": depth, "error": error}


class _TreeOutline:
    """The top of one tree. A branch's count and value are those of the leaves under it."""

    def __init__(
        self, forest: FlatForest, tree: int, columns: RowPacker, classes: list[str] | None
    ) -> None:
        head, size = forest.head[0], forest.trees["size"][tree]
        self.nodes, self.columns, self.classes = forest.nodes[tree, :size], columns, classes
        self.kinds = forest.inputs["kind"]
        estimates = forest.estimates[tree, :size, LONG_RUN, : forest.settings["outputs"][0]]
        self.counts = self.nodes["count"].astype(np.int64)
        self.sums = estimates.clip(head["floor"], head["ceiling"]) * self.counts[:, None]
        for depth in reversed(range(self.nodes["depth"].max())):
            branches = (self.nodes["depth"] == depth) & (self.nodes["left"] > 0)
            lefts = self.nodes["left"][branches]
            for totals in (self.counts, self.sums):
                totals[branches] = totals[lefts] + totals[lefts + 1]

    def node(self, index: int, depth: int) -> dict[str, Any]:
        node, summary = self.nodes[index], self._outcome(index)
        left = int(node["left"])
        if not left:
            return summary
        if depth == _SHOWN_DEPTH:
            return self._test(node) | summary | {"more": True}
        children = {"left": self.node(left, depth + 1), "right": self.node(left + 1, depth + 1)}
        return self._test(node) | summary | children

    def _outcome(self, index: int) -> dict[str, Any]:
        count = int(self.counts[index])
        means = (self.sums[index] / count).tolist()
        if self.classes is None:
            return {"count": count, "value": means[0]}
        shares = dict(zip(self.classes, means, strict=True))
        return {"count": count, "value": max(shares, key=shares.__getitem__), "shares": shares}

    def _test(self, node: Record) -> dict[str, Any]:
        kind, threshold = self.kinds[node["input"]], float(node["threshold"])
        so_far = self.kinds[: node["input"] + 1]
        missing = {"missing": "left" if node["missing_left"] else "right"}
        if kind == NUMBER:
            name = self.columns.numbers[np.count_nonzero(so_far == NUMBER) - 1]
            return {"feature": name, "threshold": threshold} | missing
        name = list(self.columns.categories)[np.count_nonzero(so_far == CODE) - 1]
        if kind != CODE:
            outcome = "a lower mean target" if self.classes is None else "earlier-listed classes"
            return {"feature": name, "test": f"is a value with {outcome}"} | missing
        values = {code: value for value, code in self.columns.categories[name].items()}
        if int(threshold) in values:
            return {"feature": name, "equals": values[int(threshold)]} | missing
        return {"feature": name, "test": "is in one group of rare values"} | missing
