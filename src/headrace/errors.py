"""Errors, named for where the fault lies. Each message is one line that says what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class HeadraceError(Exception):
    """A failure to show to the user as it is, without a traceback."""


class ConfigError(HeadraceError):
    """An option or a setting is wrong, or conflicts with what the stream has learned."""


class SourceError(HeadraceError):
    """A file cannot be read, or can be read in more than one way."""


class EventError(HeadraceError):
    """One event cannot be learned. It is rejected and the stream goes on."""


class LogError(HeadraceError):
    """The log failed, perhaps in the middle of a transaction. Trying again may work."""


class FencedError(LogError):
    """Another process has taken over this writer's work."""


class OutOfRangeError(LogError):
    """A reader's position is no longer in its partition."""


class DiskError(HeadraceError):
    """The disk is full or cannot be written."""


class StateError(HeadraceError):
    """What a stream has stored is damaged, or cannot be read by this version."""


class FormatError(StateError):
    """Stored data is intact, but is not of the types that its format declares."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the nearest valid choice, to end an error message.

    >>> suggest("windw", ["seed", "window"])
    "did you mean 'window'?"
    """
    valid = list(choices)
    if nearest := get_close_matches(word, valid, n=1, cutoff=0.5):
        return f"did you mean {nearest[0]!r}?"
    more = ", ..." if len(valid) > 12 else ""
    return f"choose from {', '.join(map(repr, valid[:12]))}{more}" if valid else "there are none"
