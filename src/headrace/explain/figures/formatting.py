"""Shortening lists and writing numbers, for figures."""

from collections.abc import Collection, Iterable, Mapping

MAX_ROWS = 15


def largest(values: Mapping[str, float], limit: int = MAX_ROWS) -> list[tuple[str, float]]:
    return sorted(values.items(), key=lambda pair: -abs(pair[1]))[:limit]


def truncation(items: Collection[object], plural: str, limit: int = MAX_ROWS) -> str:
    """Say what a figure leaves out.

    >>> truncation(range(40), "columns"), truncation(range(4), "columns")
    (' 15 of 40 columns are shown.', '')
    """
    return f" {limit} of {len(items):,} {plural} are shown." if len(items) > limit else ""


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def short(value: object) -> str:
    """Write a value for use within a sentence.

    >>> short(123456.789), short(0.012345), short("red")
    ('123,457', '0.01235', 'red')
    """
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:,.4g}"
    return str(value)


def listed(pairs: Iterable[tuple[str, object]]) -> str:
    return ", ".join(f"{name} {short(value)}" for name, value in pairs)
