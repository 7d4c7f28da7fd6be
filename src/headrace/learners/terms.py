"""An event as the set of terms that naive Bayes counts."""

from hashlib import blake2b
from typing import TypeVar

from headrace.learners.model import Features
from headrace.learners.words import plain, words

V = TypeVar("V")

_MAX_TERM = 100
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
        prefix = f"{short(column)}:"
        found += [prefix + word for word in words(plain(text))]
    for column, category in x.categories.items():
        found.append(short(f"{column}={category}"))
    for column, number in x.numbers.items():
        found.append(short(f"{column}~{_rounded(number, 1):g}"))
        found.append(short(f"{column}≈{_rounded(number, 2):g}"))
    return list(dict.fromkeys(found))


def short(term: str) -> str:
    """Bound a term's length, keeping different terms different."""
    if len(term) <= _MAX_TERM:
        return term
    digest = blake2b(term.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{term[: _MAX_TERM - len(digest) - 1]}…{digest}"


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
