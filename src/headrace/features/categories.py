"""Category values as models see them: one spelling for each, and of a bounded length."""

import re
import zlib
from collections.abc import Mapping
from functools import lru_cache

from headrace.features.inference import name_words
from headrace.features.values import digest, unsigned

MAX_LENGTH = 200
MAX_CASINGS = 20_000

_CASINGS = (str.lower, str.upper, str.title, str.capitalize)
_CODE_NAMES = frozenset({"id", "code", "key", "sku", "token", "hash", "ref"})
_LETTER_BESIDE_DIGIT = re.compile(r"\d[^\W\d_]|[^\W\d_]\d")


def respelled(column: str, value: str, casings: Mapping[int, int], new: dict[int, int]) -> str:
    """Give a word the case in which it first came, and put a first one in `new`.

    Words are kept by checksum, so that a forgotten one leaves no trace. Once `casings` is full,
    further words are learned in lower case.

    >>> casings = {}
    >>> [respelled("town", value, casings, casings) for value in ("York", "YORK", "aB3", "AB3")]
    ['York', 'York', 'aB3', 'AB3']
    """
    if (found := _casing(column, value)) is None:
        return unsigned(value)
    key, own = found
    if (first := casings.get(key)) is None and len(casings) < MAX_CASINGS:
        first = new[key] = own
    return value if first == own else _CASINGS[first or 0](value)


@lru_cache(maxsize=MAX_CASINGS)
def _casing(column: str, value: str) -> tuple[int, int] | None:
    """Give a word's checksum and case. A code, in which case matters, has none."""
    is_short = len(value) < 3 and value.lower() != "no"  # Such as the genotypes AA, Aa and aa.
    if is_short or value.lower() == value.upper() or _LETTER_BESIDE_DIGIT.search(value):
        return None
    own = next((at for at, cased in enumerate(_CASINGS) if cased(value) == value), None)
    if own is None or _CODE_NAMES.intersection(name_words(column)[-1:]):
        return None
    return zlib.crc32(f"{column}={value.lower()}".encode(errors="surrogatepass")), own


def capped(category: str) -> str:
    """Shorten a long value to a prefix and a digest. No value that stays whole is as long."""
    ending = f"~{digest(category)}"
    return category[: MAX_LENGTH - len(ending)] + ending
