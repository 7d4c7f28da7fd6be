"""A compacted topic as a key-value table. Values are JSON, and a key is a kind and a name."""

from typing import Annotated, Any, TypeVar

from msgspec import DecodeError, Meta, convert, json

from headrace import stored
from headrace.errors import StateError
from headrace.stream.log.protocol import Log, Message, TopicPartition
from headrace.stream.log.scan import scan

T = TypeVar("T")
_Format = Annotated[int, Meta(ge=1)]


def metadata_record(kind: str, name: str, value: Any) -> Message:
    """Make the record that sets a key."""
    value = stored.convert(value, stored.log.NOTES[kind])
    return Message(json.encode(value), key=json.encode([kind, name]))


class KeyValueTable:
    """The latest value of each key, as of now."""

    def __init__(self, log: Log, tp: TopicPartition) -> None:
        self._topic = tp.topic
        records = scan(log, tp, settled=True) if log.partitions(tp.topic) else ()
        self._latest = {message.key: message.value for _, message in records}

    def of_kind(self, kind: str, value_type: type[T]) -> list[T]:
        try:
            return [
                stored.convert(_migrated(json.decode(value or b""), kind), value_type)
                for key, value in self._latest.items()
                if json.decode(key or b"", type=tuple[str, str])[0] == kind
            ]
        except (DecodeError, UnicodeDecodeError) as error:
            raise StateError(f"{self._topic} is damaged, or is not headrace's: {error}") from None


def _migrated(plain: Any, kind: str) -> Any:
    """Values have named their format since format 3."""
    format = plain.get("format", 2) if isinstance(plain, dict) else stored.FORMAT
    return stored.migrated(plain, stored.log.NOTES[kind], convert(format, _Format))
