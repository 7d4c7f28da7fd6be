"""Refusing to score a table that lacks a column which the models use."""

from collections.abc import Mapping
from difflib import get_close_matches

from headrace.errors import SourceError
from headrace.producers.source import Dataset, Shape

_BY_CHANCE = 1e-4
_USUALLY = 0.5
_NAMED = 5


def require_columns(dataset: Dataset, fill_rates: Mapping[str, float]) -> None:
    """`fill_rates` has each feature, with the share of learned rows in which it had a value."""
    kinds = dataset.schema.columns
    used = {name: rate for name, rate in fill_rates.items() if kinds.get(name) != "ignored"}
    for shape in dataset.shapes:
        missing = [
            name
            for name, rate in used.items()
            if name not in shape.columns and _is_needed(name, rate, shape)
        ]
        if missing:
            raise SourceError(
                f"{lacks(shape, missing)}, which the models use; rename it, or if its values "
                "are unknown, add it with none"
            )


def lacks(shape: Shape, missing: list[str]) -> str:
    """Name missing columns, each with the nearest of those that the stream does not know."""
    told = [
        f"{name!r} (is it {nearest[0]!r}?)"
        if (nearest := get_close_matches(name, shape.unknown, n=1, cutoff=0.5))
        else repr(name)
        for name in missing[:_NAMED]
    ]
    more = f" and {len(missing) - _NAMED:,} more" if missing[_NAMED:] else ""
    return f"{shape.source} has no column {', '.join(told)}{more}"


def _is_needed(name: str, rate: float, shape: Shape) -> bool:
    if not shape.is_optional(name):
        return rate > 0
    # A key is left out where it has no value, so a few rows may lack it by chance. Rare keys also
    # go out of use, so they count only if they seem to have been renamed.
    if (1 - rate) ** shape.rows > _BY_CHANCE:
        return False
    return rate >= _USUALLY or bool(get_close_matches(name, shape.unknown, n=1, cutoff=0.8))
