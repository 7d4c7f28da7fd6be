"""Which cells mean "no value". That depends on the column: NA is also North America."""

import re
from collections.abc import Collection

_NEVER_WORDS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
_NEVER_VALUES = frozenset(
    {marker.lower() for marker in _NEVER_WORDS}
    | {"none", "nil", "missing", "n.a.", "-", "--", "–", "—", ".", ".."}
)
_CODE = re.compile(r"[A-Z]{2,4}")
_ANSWERS = frozenset({"YES", "NO", "TRUE", "UP", "DOWN", "ON", "OFF", "MALE"})


def is_gap(cell: str) -> bool:
    """Tell if a cell is missing, in a column of numbers or times."""
    return cell.strip().lower() in _NEVER_VALUES


def gaps_among_words(words: Collection[str]) -> frozenset[str]:
    """List what is missing in a column that has these distinct words.

    >>> "NA" in gaps_among_words({"EU", "NA", "APAC"}), "NA" in gaps_among_words({"Y", "N", "NA"})
    (False, True)
    """
    others = [word for word in words if word not in _NEVER_WORDS]
    codes = [word for word in others if _CODE.fullmatch(word) and word not in _ANSWERS]
    of_codes = len(codes) > 0.8 * len(others) and any(len(code) == 2 for code in codes)
    return _NEVER_WORDS - {"NA"} if of_codes else _NEVER_WORDS
