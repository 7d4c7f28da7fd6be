"""JSON notes in a compacted topic, keyed by their kind and name."""

from typing import Any, TypeVar

from msgspec import DecodeError, json

from headrace.errors import StateError
from headrace.stream.log.protocol import Log, Message, Place
from headrace.stream.log.scan import scan

T = TypeVar("T")


def note(kind: str, name: str, value: Any) -> Message:
    return Message(json.encode(value), key=json.encode([kind, name]))


class KeyedNotes:
    """The latest note under each key, as of now."""

    def __init__(self, log: Log, place: Place) -> None:
        self._place = place
        records = scan(log, place, settled=True) if log.partitions(place.topic) else ()
        self._latest = {message.key: message.value for _, message in records}

    def of_kind(self, kind: str, note_type: type[T]) -> list[T]:
        try:
            return [
                json.decode(value or b"", type=note_type)
                for key, value in self._latest.items()
                if json.decode(key or b"", type=tuple[str, str])[0] == kind
            ]
        except (DecodeError, UnicodeDecodeError) as error:
            raise StateError(
                f"{self._place.topic} is damaged, or is not headrace's: {error}"
            ) from None
