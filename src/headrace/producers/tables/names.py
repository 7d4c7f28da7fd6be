"""Column names, as files spell them and as users refer to them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from headrace.errors import ConfigError, suggest


def name_columns(titles: Iterable[str]) -> list[str]:
    """Give every column a tidy name of its own.

    >>> name_columns(["", " a ", "a", "b  c"])
    ['unnamed 1', 'a', 'a_2', 'b c']
    """
    names: dict[str, None] = {}
    for position, title in enumerate(titles, 1):
        name = stem = " ".join(title.split()) or f"unnamed {position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def fold(name: str) -> str:
    """Drop what does not tell one name from another.

    >>> fold("Total Charges") == fold("total_charges")
    True
    """
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def respell(names: Sequence[str], established: Iterable[str]) -> dict[str, str]:
    """Map a file's names to the spelling that they had in earlier files, where it differs."""
    own = set(names)
    free = {fold(name): name for name in established if name not in own}
    exact = own.intersection(established)
    return {
        name: free.pop(fold(name)) for name in names if name not in exact and fold(name) in free
    }


def find_column(reference: str, names: Sequence[str], option: str) -> str:
    """Resolve a name, or else a position from 1."""
    if found := _lookup(reference, names):
        return found
    if reference.isdecimal():
        raise ConfigError(f"{option}: there is no column {reference}; they are 1 to {len(names)}")
    raise ConfigError(f"{option}: there is no column {reference!r}; {suggest(reference, names)}")


def find_columns(references: Iterable[str], names: Sequence[str], option: str) -> list[str]:
    """Resolve lists such as "a,3". A comma that is part of a name does not split it."""
    return [
        find_column(part.strip(), names, option)
        for reference in references
        for part in ([reference] if _lookup(reference, names) else reference.split(","))
        if part.strip()
    ]


def _lookup(reference: str, names: Sequence[str]) -> str | None:
    if reference in names:
        return reference
    if len(alike := [name for name in names if fold(name) == fold(reference)]) == 1:
        return alike[0]
    if reference.isdecimal() and 1 <= int(reference) <= len(names):
        return names[int(reference) - 1]
    return None
