"""Small notes that a stream keeps by key, written in the transactions that they describe."""

from contextlib import closing, suppress
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, json

from headrace.errors import FencedError, StateError
from headrace.stream.config import DEFAULT_GROUP
from headrace.stream.log.protocol import Log, Message, Place
from headrace.stream.log.scan import scan
from headrace.stream.settings import Settings
from headrace.stream.topics import checkpoints

T = TypeVar("T")


class Handover(Struct, frozen=True):
    """The settings that a shard last took on, and how far it had read by then."""

    shard: int
    settings: Settings
    read: list[tuple[Place, int]]


def note(kind: str, name: str, value: Any) -> Message:
    return Message(json.encode(value), key=json.encode([kind, name]))


class Notes:
    """The latest note under each key, as of now."""

    def __init__(self, log: Log, stream: str) -> None:
        self._place = checkpoints(stream)
        exists = log.partitions(self._place.topic)
        records = scan(log, self._place, settled=True) if exists else ()
        self._latest = {message.key: message.value for _, message in records}

    def of_kind(self, kind: str, note_type: type[T]) -> list[T]:
        try:
            return [
                json.decode(value or b"", type=note_type)
                for key, value in self._latest.items()
                if json.decode(key or b"")[0] == kind
            ]
        except DecodeError as error:
            raise StateError(f"{self._place.topic} is damaged: {error}") from None

    def handovers(self) -> list[Handover]:
        return self.of_kind("shard", Handover)

    def group(self) -> str:
        """Name the consumer group that last served the stream."""
        return next(iter(self.of_kind("group", str)), DEFAULT_GROUP)

    def settings(self) -> Settings | None:
        return next((handover.settings for handover in self.handovers()), None)


def note_group(log: Log, stream: str, group: str) -> None:
    """Let other commands find the workers. One that starts with us may be noting the same."""
    if Notes(log, stream).group() != group:
        with suppress(FencedError), closing(log.writer(f"headrace.{stream}.group")) as writer:
            writer.commit({checkpoints(stream): [note("group", "", group)]})
