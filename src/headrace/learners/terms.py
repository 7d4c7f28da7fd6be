"""An event as the set of terms that naive Bayes counts."""

from hashlib import blake2b

from headrace.learners.model import Features
from headrace.learners.words import words

_MAX_TERM = 100


def terms(x: Features) -> list[str]:
    """List an event's distinct terms. They depend on the event alone, so counts can be merged.

    >>> terms(Features({"amount": -130.0}, {"country": "NZ"}, {"note": "Pay, pay now"}))
    ['note:pay', 'note:now', 'country=NZ', 'amount≈-130']
    """
    found = []
    for column, text in x.texts.items():
        prefix = f"{short(column)}:"
        found += [prefix + word for word in words(text)]
    for column, category in x.categories.items():
        found.append(short(f"{column}={category}"))
    for column, number in x.numbers.items():
        found.append(short(f"{column}≈{_rounded(number)}"))
    return list(dict.fromkeys(found))


def short(term: str) -> str:
    """Bound a term's length, keeping different terms different."""
    if len(term) <= _MAX_TERM:
        return term
    digest = blake2b(term.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{term[: _MAX_TERM - len(digest) - 1]}…{digest}"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.1e}') + 0.0:g}"
