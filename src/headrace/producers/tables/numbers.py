"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 7 %."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from headrace.producers.options import DecimalMark

_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥€₹₩₽₺₪₫฿]|(?:USD|EUR|GBP|CHF|JPY|INR|Rs\.?)(?= ))"
_WRITTEN = re.compile(
    rf"""(?P<sign>[-+]?)\ ?(?P<before>{_CURRENCY})?\ ?(?P<inner>[-+(]?)
    (?P<digits>\d+(?:[.,]\d+|[ '’]\d{{3}})*\.?|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?
    (?P<after>\ ?(?:{_CURRENCY}|[%‰]|°[CF]?)|\ [^\W\d_][^\W_]{{0,7}}(?:/\w{{1,3}})?)?
    (?P<last>[-)]?)""",
    re.VERBOSE,
)
_DIGITS: dict[DecimalMark, re.Pattern[str]] = {
    # The groups of two are India's lakh and crore.
    "point": re.compile(r"(\d*|[1-9]\d{0,2}([, '’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d+)?"),
}
_TO_PLAIN = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_PLAIN = re.compile(r"-?\d+(\.(\d\d?|\d{4,}))?")
_EXACT_WHOLE = 2**53


@dataclass(frozen=True)
class NumberStyle:
    """How one column writes its numbers."""

    decimal: DecimalMark = "point"
    unit: str = ""
    """The currency or unit that cells may carry. Any other would be on another scale."""
    guessed: bool = False
    """Whether nothing has shown the decimal mark, so that a later 1,234 cannot be trusted."""

    def read(self, cell: str) -> int | float:
        """Convert a cell, or raise ValueError.

        >>> NumberStyle("comma", "€").read("(1.234,50 €)"), NumberStyle().read("12.0")
        (-1234.5, 12)
        """
        try:
            if "_" in cell or (self.decimal == "comma" and "." in cell):
                raise ValueError
            number = float(cell)
        except ValueError:
            number = self._read_written(cell)
        if number.is_integer():
            if abs(number) < _EXACT_WHOLE:
                return int(number)
            # It may be an id to the consumer, so keep every digit.
            return int(cell) if cell.strip().isdecimal() else number
        if not math.isfinite(number):
            raise ValueError(cell)
        return number

    def _read_written(self, cell: str) -> float:
        parts = _match(cell)
        if not parts or _unit(parts) not in ("", self.unit):
            raise ValueError(cell)
        if self.guessed and "," in cell:
            raise ValueError(cell)
        signs = parts["sign"] + parts["inner"] + parts["last"]
        if signs not in ("", "+", "-", "()") or not _DIGITS[self.decimal].fullmatch(
            parts["digits"]
        ):
            raise ValueError(cell)
        size = float(parts["digits"].translate(_TO_PLAIN[self.decimal]) + (parts["exponent"] or ""))
        return size if signs in ("", "+") else -size


@dataclass(frozen=True)
class NumberClues:
    """What a column's cells show of their style."""

    decimal: DecimalMark | None
    """The mark, if some cells can be read in only one way."""
    doubtful: str | None
    """A cell, such as 1,234, whose value depends on the mark."""
    unit: str

    @classmethod
    def gather(cls, cells: Iterable[str]) -> "NumberClues":
        votes: Counter[DecimalMark] = Counter()
        units: Counter[str] = Counter()
        doubtful = None
        for cell in cells:
            if plain := _PLAIN.fullmatch(cell):
                votes["point"] += bool(plain[1])
            elif parts := _match(cell):
                units[_unit(parts)] += 1
                fits = [mark for mark, form in _DIGITS.items() if form.fullmatch(parts["digits"])]
                if len(fits) == 1:
                    votes[fits[0]] += 1
                elif fits and re.search("[.,]", parts["digits"]):
                    doubtful = doubtful or cell
        del units[""]
        unit = max(units, key=units.__getitem__, default="")
        decimal = max(+votes, key=votes.__getitem__, default=None)
        if doubtful and not decimal and unit in ("$", "£"):
            decimal = "point"
        return cls(decimal, doubtful, unit)


def looks_like_number(cell: str) -> bool:
    if _PLAIN.fullmatch(cell):
        return True
    parts = _match(cell)
    return bool(parts and any(form.fullmatch(parts["digits"]) for form in _DIGITS.values()))


def _match(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    cell = cell.strip()
    if cell.startswith("(") and cell.endswith(")"):
        cell = "-" + cell[1:-1]
    return _WRITTEN.fullmatch(cell)


def _unit(parts: re.Match[str]) -> str:
    return (parts["before"] or "") + (parts["after"] or "").strip()
