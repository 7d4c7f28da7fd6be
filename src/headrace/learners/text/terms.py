"""Terms, the strings that models count: making, shortening and masking them."""

import re
from collections.abc import Iterable, Set
from hashlib import blake2b

from headrace.learners.model import Features, V
from headrace.learners.text.words import plain, words

_MAX_TERM = 100
_DIGEST = 16
_BYTES_PER_UNIT = 100
_SEPARATOR = re.compile("[:=~≈…]")
MASK = "(forgotten "
RARE = 2
"""A term learned at most this often may come from one example and its correction."""


def terms(x: Features) -> list[str]:
    """List an event's distinct terms. They depend on the event alone, so counts can be merged.

    A number is rounded twice: the coarse term is known early, and the fine one tells more.

    >>> terms(Features({"amount": -137.0}, {"country": "NZ"}, {"note": "Pay, pay now"}))
    ['note:pay', 'note:now', 'country=NZ', 'amount~-100', 'amount≈-140']
    """
    found = []
    for column, text in x.texts.items():
        prefix = f"{shorten(column)}:"
        found += [prefix + word for word in words(plain(text))]
    for column, category in x.categories.items():
        found.append(shorten(f"{column}={category}"))
    for column, number in x.numbers.items():
        found.append(shorten(f"{column}~{_rounded(number, 1):g}"))
        found.append(shorten(f"{column}≈{_rounded(number, 2):g}"))
    return list(dict.fromkeys(found))


def of_columns(found: Iterable[str], names: Set[str]) -> list[str]:
    """Pick the terms of these columns. A shortened one is known by the start of its name.

    >>> of_columns(["a=1", "ab=1", "a:b", "b=a"], {"a"})
    ['a=1', 'a:b']
    """
    starts = {name[: _MAX_TERM - _DIGEST - 1] for name in names} | {*names}
    return [
        term
        for term in found
        if any(term[: at.start()] in starts for at in _SEPARATOR.finditer(term))
    ]


def shorten(term: str) -> str:
    """Bound a term's length, keeping different terms different."""
    if len(term) <= _MAX_TERM:
        return term
    digest = blake2b(term.encode(errors="replace"), digest_size=_DIGEST // 2).hexdigest()
    return f"{term[: _MAX_TERM - _DIGEST - 1]}…{digest}"


def entry_size(*names: str) -> int:
    """Count an entry with long keys as several, so that limits on entries also bound bytes.

    >>> entry_size("colour", "red"), entry_size("é" * 200, "red")
    (1, 5)
    """
    units = 1
    for name in names:
        units += len(name.encode(errors="replace")) // _BYTES_PER_UNIT
    return units


def masked(value: str) -> str:
    """Give a name for a forgotten value, which does not show it."""
    return f"{MASK}{blake2b(value.encode(errors='replace'), digest_size=4).hexdigest()})"


def renamed(table: dict[str, V], old: str, new: str) -> dict[str, V]:
    """Change a key, keeping the order."""
    return {new if key == old else key: value for key, value in table.items()}


def mask_key(table: dict[str, V], value: str) -> dict[str, V]:
    """Mask a key. The value may have been masked before, and have come back."""
    mask = masked(value)
    while mask in table:
        mask = masked(mask)
    return renamed(table, value, mask)


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}") or 0.0  # Minus zero is zero.
