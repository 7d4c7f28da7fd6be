"""Reading data of any format as a type of the current one."""

from typing import Any, TypeVar

import msgspec

from headrace.errors import FormatError
from headrace.stored import format1, format2
from headrace.stored.base import fitting

FORMAT = 3
_MIGRATIONS = {1: format1.MIGRATIONS, 2: format2.MIGRATIONS}
"""From each format to the next, by the name of the type. One that has none did not change."""

T = TypeVar("T")


def require_known(format: int) -> None:
    if format > FORMAT:
        raise FormatError(f"the stream is stored in format {format}; upgrade headrace to open it")


def decode(data: bytes, stored_type: type[T], format: int = FORMAT) -> T:
    with fitting(format):
        if format == FORMAT:
            return msgspec.msgpack.decode(data, type=stored_type)
        return migrated(msgspec.msgpack.decode(data), stored_type, format)


def migrated(plain: Any, stored_type: type[T], format: int) -> T:
    require_known(format)
    with fitting(format):
        for older in range(format, FORMAT):
            if migrate := _MIGRATIONS[older].get(stored_type.__name__):
                plain = migrate(plain)
        return msgspec.convert(plain, stored_type)
