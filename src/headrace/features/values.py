"""Reading one JSON value as a number, a time or an id, and guessing which it is."""

import re
import reprlib
from datetime import UTC, date, datetime, time
from hashlib import blake2b
from typing import Any

from headrace.errors import EventError
from headrace.features.schema import Kind
from headrace.learners.model import MAX_MAGNITUDE

MAX_ID_LENGTH = 1_000
MAX_CATEGORY_LENGTH = 200
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+")
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_ID_NAMES = frozenset({"id", "_id", "uuid", "guid", "index", "row", "event_id", "request_id"})
_MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "none", "?"})
_MILLISECONDS_FROM = 1e11
"""As seconds since 1970, this would be after the year 5000."""


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def means_missing(value: Any) -> bool:
    """Is this how people write that a number or a time is not known?"""
    return isinstance(value, str) and value.strip().lower() in _MISSING_WORDS


def to_number(value: Any) -> float | None:
    """Return None for anything but a number of a size that models can learn from.

    >>> [to_number(value) for value in (3, " 2.5", "inf", "1_000", 10**400)]
    [3.0, 2.5, None, None, None]
    """
    if isinstance(value, str):
        if not _NUMBER.fullmatch(value.strip()):
            return None
        value = float(value.strip())
    return float(value) if -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE else None


def time_features(value: Any) -> dict[str, float] | None:
    """Split ISO 8601, or time since 1970, into what repeats. The hour is as it was written.

    >>> time_features("2024-03-09T18:30:00+01:00")
    {'hour': 18.5, 'month': 3.0, 'weekday': 5.0}
    >>> time_features("2024-03-09"), time_features("06:00"), time_features("soon")
    ({'month': 3.0, 'weekday': 5.0}, {'hour': 6.0}, None)
    """
    try:
        moment = _moment(value)
    except (ValueError, OverflowError, OSError):
        return None
    features = {}
    if isinstance(moment, datetime | time):
        features["hour"] = moment.hour + moment.minute / 60
    if isinstance(moment, date):
        features |= {"month": float(moment.month), "weekday": float(moment.weekday())}
    return features


def _moment(value: Any) -> date | time:
    if not isinstance(value, str):
        seconds = value / 1000 if abs(value) >= _MILLISECONDS_FROM else value
        return datetime.fromtimestamp(seconds, UTC)
    text = value.strip()
    if text[2:3] == ":":
        return time.fromisoformat(text)
    return datetime.fromisoformat(text) if len(text) > 10 else date.fromisoformat(text)


def to_id(value: Any) -> str | None:
    """Spell an id as text, so that 17, 17.0 and "17" name one event."""
    if is_blank(value):
        return None
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if len(text) > MAX_ID_LENGTH:
        raise EventError(f"the id {reprlib.repr(text)} is over {MAX_ID_LENGTH:,} characters long")
    return text


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def capped(category: str) -> str:
    """Shorten a long value to a prefix and a digest. No value that stays whole is as long."""
    ending = f"~{digest(category)}"
    return category[: MAX_CATEGORY_LENGTH - len(ending)] + ending


def guess_kind(name: str, value: Any) -> Kind:
    """Guess an undeclared column's kind from one value.

    >>> [guess_kind("x", value) for value in (1, "2.5", "007", "2024-03-09", "call me back now")]
    ['number', 'number', 'category', 'time', 'text']
    """
    if name.lower() in _ID_NAMES:
        return "id"
    if not isinstance(value, str):
        return "category" if isinstance(value, bool) else "number"
    if to_number(value) is not None and not _CODE.fullmatch(value):
        return "number"
    if _TIME.match(value) and time_features(value):
        return "time"
    return "text" if is_prose(value) else "category"


def is_prose(value: str) -> bool:
    # Counting bytes lets scripts that have no spaces qualify at a third of the length.
    return len(value.split(maxsplit=3)) > 3 or len(value.encode()) > 48
