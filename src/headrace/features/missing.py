"""Markers of a missing value. They depend on the column: NA is also North America."""

import re
from collections.abc import Collection

MISSING_TEXTS = frozenset({"", "NA", "NaN", "NULL", "\\N"})
MISSING_WORDS = MISSING_TEXTS.union(
    {"?", "N/A", "n/a", "nan", "NaT", "null", "<NA>"},
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"},
)
_MISSING_NUMBERS = frozenset(map(str.lower, MISSING_WORDS)).union(
    {"none", "nil", "missing", "n.a.", "-", "--", "–", "—", ".", ".."}
)
_CODE = re.compile(r"[A-Z]{2,4}")
_ANSWERS = frozenset({"YES", "NO", "TRUE", "UP", "DOWN", "ON", "OFF", "MALE"})


def is_missing(cell: str) -> bool:
    """Tell if a cell is missing, in a column of numbers or times."""
    return cell.strip().lower() in _MISSING_NUMBERS


def na_is_code(words: Collection[str]) -> bool:
    """Tell if NA is a value, in a column that has these distinct words.

    >>> na_is_code({"EU", "NA", "APAC"}), na_is_code({"Y", "N", "NA"})
    (True, False)
    """
    others = [word for word in words if word not in MISSING_WORDS]
    codes = [word for word in others if _CODE.fullmatch(word) and word not in _ANSWERS]
    return len(codes) > 0.8 * len(others) and any(len(code) == 2 for code in codes)
