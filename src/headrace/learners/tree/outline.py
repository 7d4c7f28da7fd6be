"""The top of a tree as nested dictionaries, in the user's column names and units."""

from math import inf
from typing import Any

from headrace.learners.preprocessing.encoding import TreeEncoder
from headrace.learners.tree.node import BinarySplit, Node
from headrace.learners.tree.targets import TreeTarget


def outline(
    node: Node,
    encoder: TreeEncoder,
    target: TreeTarget,
    depth: int = 4,
    prune: bool = False,
    scaled: bool = False,
) -> dict[str, Any]:
    """`scaled` says that thresholds are on the columns' frozen scales, not in their units."""
    shown = {"count": node.count} | (target.describe(node) if node.weight else {})
    if not (split := node.used_split(prune)):
        return shown
    shown = _test(split, encoder, scaled) | shown
    if not depth:
        return shown | {"more": True}
    # An indicator is above its threshold where the value is equal.
    children = (split.right, split.left) if "equals" in shown else (split.left, split.right)
    left, right = (outline(child, encoder, target, depth - 1, prune, scaled) for child in children)
    return shown | {"left": left, "right": right}


def _test(split: BinarySplit, encoder: TreeEncoder, scaled: bool) -> dict[str, Any]:
    def on(name: str, **test: Any) -> dict[str, Any]:
        if split.threshold == inf:
            test = {"test": f"{name} is present", "missing": "right"}
        return {"feature": name} | test

    for name, number in encoder.numbers.items():
        if number.index == split.input:
            unscaled = number.scaler.inverse_transform(split.threshold)
            return on(name, threshold=unscaled if scaled else split.threshold)
    for name, category in encoder.categories.items():
        if category.index == split.input:
            return on(name, test=f"{name} is a value with a low mean outcome")
        for value, index in category.indicators.items():
            if index == split.input:
                return on(name, equals=value)
    return {"feature": "(retired)", "test": "a column that no longer comes"}
