"""Making an estimator deterministic across processes: seeds, and the iteration order of sets."""

from collections.abc import Iterator
from random import Random
from typing import Any

from river import base, cluster, proba


class SortedSet(set[Any]):
    """Iterates in one order whatever `PYTHONHASHSEED` is. It is stored as a call of `set`."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=_order))

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (list(self),)

    def __and__(self, other: Any) -> "SortedSet":
        return SortedSet(super().__and__(set(other)))

    def __or__(self, other: Any) -> "SortedSet":
        return SortedSet(super().__or__(set(other)))

    __rand__: Any = __and__
    __ror__: Any = __or__


def _order(item: Any) -> tuple[int, Any]:
    if isinstance(item, int | float):
        return 0, item
    if isinstance(item, str | tuple):
        return 1, repr(item)
    return 2, 0  # Other objects have no order that every process shares.


def sort_sets(part: Any, replaced: dict[int, tuple[Any, SortedSet]]) -> None:
    """Replace the sets among an object's attributes. Those that were shared stay shared."""
    if type(attributes := getattr(part, "__dict__", None)) is dict:
        for key, value in attributes.items():
            if type(value) is set:
                attributes[key] = replaced.setdefault(id(value), (value, SortedSet(value)))[1]


def draw_centres(estimator: Any, last: Any, row: Any) -> None:
    """`KMeans` draws a coordinate when it first looks it up, which it does in a set's order."""
    if isinstance(last, cluster.KMeans):
        names = list(row if estimator is last else estimator.transform_one(row))
        for centre in last.centers.values():
            for name in names:
                centre[name]


def missing_seed(part: Any) -> str | None:
    """Name the parameter. A distribution's seed serves only `sample`, which no model calls."""
    is_configurable = isinstance(part, base.Base) or hasattr(type(part), "get_params")
    if not is_configurable or isinstance(part, proba.base.Distribution):
        return None
    return next((key for key in ("seed", "random_state") if vars(part).get(key, 0) is None), None)


def supply_seed(part: Any, seed: int) -> None:
    """Seed a part that River made by default, such as the index of its nearest neighbours."""
    if key := missing_seed(part):
        for generator in [each for each in vars(part).values() if isinstance(each, Random)]:
            generator.seed(seed)
            setattr(part, key, seed)
