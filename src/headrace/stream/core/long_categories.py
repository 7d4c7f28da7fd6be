"""Finding the long categories that a state learned whole, before values were capped."""

from collections.abc import Iterator
from typing import Any

from headrace.stream.core.examples import Examples
from headrace.stream.core.values import MAX_CATEGORY_LENGTH, digest


def known_whole(models: list[Any], examples: Examples) -> list[str]:
    """Give their digests. A model that hashes its inputs names none, so the sample stands in."""
    held = [models, [x.categories for x, _ in examples.decoded()]]
    return sorted({digest(text) for text in _strings(held) if len(text) >= MAX_CATEGORY_LENGTH})


def _strings(stored: Any) -> Iterator[str]:
    if isinstance(stored, str):
        yield stored
    elif isinstance(stored, dict | list | tuple):
        for each in stored.items() if isinstance(stored, dict) else stored:
            yield from _strings(each)
