"""Category values as models see them: one spelling for each, and of a bounded length."""

import re
import zlib

from msgspec import Struct

from headrace.features.inference import name_words
from headrace.features.values import digest
from headrace.learners.class_names import unsigned
from headrace.learners.text.terms import shorten

MAX_LENGTH = 200
MAX_CASINGS = 20_000

_CASINGS = (str.lower, str.upper, str.title, str.capitalize)
_CODE_NAMES = frozenset({"id", "code", "key", "sku", "token", "hash", "ref"})
_LETTER_BESIDE_DIGIT = re.compile(r"\d[^\W\d_]|[^\W\d_]\d")


class Spellings(Struct):
    casings: dict[int, int] = {}
    """The case in which each word first came, by checksum, so that a forgotten word is not kept."""
    whole_values: set[str] = set()
    """Digests of the long values that models learned before values were capped."""

    def of(self, column: str, value: str, verbatim: bool, new: dict[int, int]) -> str:
        """Give a word the case in which it first came, and put a first one in `new`.

        Once `casings` is full, further words are learned in lower case.

        >>> known = Spellings()
        >>> [known.of("town", each, False, known.casings) for each in ("York", "YORK", "aB3")]
        ['York', 'York', 'aB3']
        """
        if len(value) >= MAX_LENGTH:
            return value if self._was_learned_whole(column, value) else capped(value)
        if verbatim:
            return value
        if (own := _casing(column, value)) is None:
            return unsigned(value)
        key = zlib.crc32(f"{column}={value.lower()}".encode(errors="surrogatepass"))
        if (first := self.casings.get(key)) is None and len(self.casings) < MAX_CASINGS:
            first = new[key] = own
        return value if first == own else _CASINGS[first or 0](value)

    def _was_learned_whole(self, column: str, value: str) -> bool:
        """A count table may have held only the digest that ends a shortened term."""
        if not self.whole_values:
            return False
        endings = (shorten(prefix + value)[-16:] for prefix in ("", "=", f"{column}="))
        return not self.whole_values.isdisjoint([digest(value), *endings])


def _casing(column: str, value: str) -> int | None:
    """Give a word's place in `_CASINGS`. A code, in which case matters, has none."""
    is_short = len(value) < 3 and value.lower() != "no"  # Such as the genotypes AA, Aa and aa.
    if is_short or value.lower() == value.upper() or _LETTER_BESIDE_DIGIT.search(value):
        return None
    if _CODE_NAMES.intersection(name_words(column)[-1:]):
        return None
    return next((at for at, cased in enumerate(_CASINGS) if cased(value) == value), None)


def capped(category: str) -> str:
    """Shorten a long value to a prefix and a digest. No value that stays whole is as long."""
    ending = f"~{digest(category)}"
    return category[: MAX_LENGTH - len(ending)] + ending
