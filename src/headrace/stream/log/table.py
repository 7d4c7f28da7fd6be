"""JSON notes in a compacted topic, keyed by their kind and name."""

from typing import Annotated, Any, TypeVar

from msgspec import DecodeError, Meta, convert, json

from headrace import stored
from headrace.errors import StateError
from headrace.stream.log.protocol import Log, Message, TopicPartition
from headrace.stream.log.scan import scan

T = TypeVar("T")
_Format = Annotated[int, Meta(ge=1)]


def note(kind: str, name: str, value: Any) -> Message:
    return Message(
        json.encode(stored.convert(value, stored.log.NOTES[kind])), key=json.encode([kind, name])
    )


class KeyValueTable:
    """The latest note under each key, as of now."""

    def __init__(self, log: Log, place: TopicPartition) -> None:
        self._place = place
        records = scan(log, place, settled=True) if log.partitions(place.topic) else ()
        self._latest = {message.key: message.value for _, message in records}

    def of_kind(self, kind: str, note_type: type[T]) -> list[T]:
        try:
            return [
                stored.convert(_stored(json.decode(value or b""), kind), note_type)
                for key, value in self._latest.items()
                if json.decode(key or b"", type=tuple[str, str])[0] == kind
            ]
        except (DecodeError, UnicodeDecodeError) as error:
            raise StateError(
                f"{self._place.topic} is damaged, or is not headrace's: {error}"
            ) from None


def _stored(plain: Any, kind: str) -> Any:
    """Notes have named their format since format 3."""
    format = plain.get("format", 2) if isinstance(plain, dict) else stored.FORMAT
    return stored.migrated(plain, stored.log.NOTES[kind], convert(format, _Format))
