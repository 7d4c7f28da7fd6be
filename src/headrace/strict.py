"""Validating tables of settings, with errors that name the wrong key and the nearest right one."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from headrace.errors import ConfigError, suggest

T = TypeVar("T", bound=msgspec.Struct)


def convert(table: object, struct: type[T], where: str) -> T:
    """Check a table of settings against a struct. `where` names the table in errors."""
    if not isinstance(table, Mapping):
        raise ConfigError(f"{where} must be a table of settings, not {table!r}")
    valid = struct.__struct_fields__
    for key in table:
        if key not in valid:
            raise ConfigError(f"{where}: unknown key {key!r}; {suggest(key, valid)}")
    try:
        return msgspec.convert(dict[str, Any](table), struct)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        raise ConfigError(f"{where}{path.rstrip('`')}: {problem}") from None
