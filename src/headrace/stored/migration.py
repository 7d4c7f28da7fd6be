"""Pieces for describing a migration, which is a function from plain data to plain data."""

from collections.abc import Callable
from typing import Any

from msgspec import msgpack

Migration = Callable[[Any], Any]


def keyed(**parts: Migration) -> Migration:
    """Migrate these values of a map, and keep the others."""
    return lambda old: old | {key: migrate(old[key]) for key, migrate in parts.items()}


def positional(keys: str, **parts: Migration) -> Migration:
    """Give the items of an array their keys.

    >>> positional("count mean", mean=float)([3, 1])
    {'count': 3, 'mean': 1.0}
    """
    names, migrate = keys.split(), keyed(**parts)
    return lambda old: migrate(dict(zip(names, old, strict=True)))


def each(migrate: Migration) -> Migration:
    """Migrate the items of an array, or the values of a map."""
    return lambda old: (
        {key: migrate(value) for key, value in old.items()}
        if isinstance(old, dict)
        else [migrate(value) for value in old]
    )


def optional(migrate: Migration) -> Migration:
    return lambda old: migrate(old) if old else old


def packed(migrate: Migration) -> Migration:
    """Migrate a value that is held as MessagePack."""
    return lambda old: msgpack.encode(migrate(msgpack.decode(old)))


def adding(migrate: Migration, **values: Any) -> Migration:
    """Give the keys that a format lacked their values."""
    return lambda old: values | migrate(old)
