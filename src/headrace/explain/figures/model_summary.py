"""Exhibits of what a model says about itself. Each key of its description may give one."""

from collections.abc import Callable, Iterator
from typing import Any

from headrace.explain.figures.types import (
    MAX_CLASSES,
    MAX_ROWS,
    Bars,
    Exhibit,
    Table,
    Tree,
    beyond,
    largest,
    listed,
    percent,
    short,
)
from headrace.learners.model import NOISE

Described = dict[str, Any]
_WORDS_SHOWN = 10
_VALUES_A_COLUMN = 5
_COLUMNS_OF_A_CENTRE = 6


def exhibits(described: Described) -> Iterator[Exhibit]:
    made = (build(described) for key, build in _BUILDERS.items() if described.get(key))
    return (exhibit for exhibit in made if exhibit.figures)


def _priors(described: Described) -> Exhibit:
    priors = described["priors"]
    note = "Each class's share of the learned events." + beyond(priors, MAX_CLASSES, "classes")
    return Exhibit("Priors", note, [Bars(largest(priors, MAX_CLASSES), "share")])


def _numbers(described: Described) -> Exhibit:
    numbers, classes = described["numbers"], _classes(described)
    rows = [
        [name, *(_spread(fits.get(label)) for label in classes)]
        for name, fits in list(numbers.items())[:MAX_ROWS]
    ]
    note = "The mean ± one standard deviation in each class, leaving out far outliers."
    note += beyond(numbers, MAX_ROWS, "columns")
    return Exhibit("Means and deviations", note, [Table(["column", *classes], rows)])


def _categories(described: Described) -> Exhibit:
    columns, classes = described["categories"], _classes(described)
    rows = [
        [f"{name} = {value}", *(counts.get(label, 0) for label in classes)]
        for name, values in list(columns.items())[:MAX_ROWS]
        for value, counts in list(values.items())[:_VALUES_A_COLUMN]
    ]
    note = "How often each column's commonest values came with each class."
    note += beyond(columns, MAX_ROWS, "columns")
    return Exhibit("Counts by class", note, [Table(["value", *classes], rows)])


def _telling(described: Described) -> Exhibit:
    note = "The words and values that say most for an answer."
    return _weights("Most telling", note, described["telling"], _WORDS_SHOWN)


def _coefficients(described: Described) -> Exhibit:
    note = "The largest weights. A number's is for one standard deviation."
    weights = described["coefficients"]
    if len(weights) == 2 and isinstance(weights[last := max(weights)], dict):
        # Two classes' weights mirror each other.
        weights = {f"for {last} (+), and for {min(weights)} (-)": weights[last]}
    return _weights("Coefficients", note, weights, MAX_ROWS)


def _weights(title: str, note: str, weights: dict[str, Any], limit: int) -> Exhibit:
    """A classifier has weights for each class, and a regressor one set."""
    by_class = weights if isinstance(next(iter(weights.values())), dict) else {"": weights}
    shown = sorted(by_class)[:MAX_CLASSES]
    bars = [Bars(largest(by_class[c], limit), "weight", c) for c in shown if by_class[c]]
    return Exhibit(title, note + beyond(by_class, MAX_CLASSES, "classes"), bars)


def _tree(described: Described) -> Exhibit:
    trees = len(described.get("trees", ()))
    note = f"One of the forest's {trees:,} trees. " if trees > 1 else ""
    note += "Each leaf has its answer and its number of events, and … marks where more follows."
    return Exhibit("Tree", note, [_node(described["tree"])])


def _node(node: dict[str, Any]) -> Tree:
    question = node.get("test")
    if "threshold" in node:
        question = f"{node['feature']} ≤ {short(node['threshold'])}"
    elif "equals" in node:
        question = f"{node['feature']} = {node['equals']}"
    answer = node.get("value")
    branches = [_node(node[side]) for side in ("left", "right") if side in node]
    return Tree(
        question, answer, node.get("shares", {}).get(answer), round(node["count"]), branches
    )


def _clusters(described: Described) -> Exhibit:
    clusters = sorted(described["clusters"], key=lambda each: -each["count"])
    noise = [{"name": NOISE, "count": described["noise"]}] if described.get("noise") else []
    total = sum(each["count"] for each in clusters + noise) or 1
    rows = [
        [each["name"], _centre(each), each["count"], percent(each["count"] / total)]
        for each in clusters[:MAX_ROWS] + noise
    ]
    note = "Sizes and centres, the largest first." + beyond(clusters, MAX_ROWS, "clusters")
    return Exhibit("Clusters", note, [Table(["cluster", "centre", "events", "share"], rows, 2)])


def _centre(cluster: dict[str, Any]) -> str:
    values = list((cluster.get("centre", {}) | cluster.get("categories", {})).items())
    return listed(values[:_COLUMNS_OF_A_CENTRE]) + (", …" if values[_COLUMNS_OF_A_CENTRE:] else "")


def _classes(described: Described) -> list[str]:
    return sorted(name for name, _ in largest(described["priors"], MAX_CLASSES))


def _spread(fit: dict[str, float] | None) -> str | None:
    return f"{short(fit['mean'])} ± {short(fit['deviation'])}" if fit else None


_BUILDERS: dict[str, Callable[[Described], Exhibit]] = {
    "priors": _priors,
    "numbers": _numbers,
    "categories": _categories,
    "coefficients": _coefficients,
    "telling": _telling,
    "clusters": _clusters,
    "tree": _tree,
}
