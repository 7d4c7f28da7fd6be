"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_PIPED_WIDTH = 200


def printable(text: object) -> str:
    r"""Spell out control characters, so that users' text cannot steer the terminal.

    >>> printable("£5\x1b[2J")
    '£5\\x1b[2J'
    """
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if on_terminal else _PIPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)
