"""Small notes that a stream keeps by key, written in the transactions that they describe."""

from contextlib import closing, suppress

from msgspec import Struct

from headrace.errors import FencedError
from headrace.stream.config import DEFAULT_GROUP
from headrace.stream.log.protocol import Log, TopicPartition
from headrace.stream.log.table import KeyValueTable, note
from headrace.stream.settings import Settings
from headrace.stream.topics import checkpoints

__all__ = ["Assignment", "InputIds", "Metadata", "note", "note_group"]


class Assignment(Struct, frozen=True):
    """The settings that a shard last took on, and how far it had read by then."""

    shard: int
    settings: Settings
    read: list[tuple[TopicPartition, int]]


class InputIds(Struct, frozen=True):
    """The ids of the topics that a shard's positions, handover and snapshots have offsets in."""

    shard: int
    ids: dict[str, str]


class Metadata(KeyValueTable):
    def __init__(self, log: Log, stream: str) -> None:
        super().__init__(log, checkpoints(stream))

    def input_ids(self) -> dict[int, dict[str, str]]:
        return {each.shard: each.ids for each in self.of_kind("inputs", InputIds)}

    def handovers(self) -> list[Assignment]:
        return self.of_kind("shard", Assignment)

    def group(self) -> str:
        """Name the consumer group that last served the stream."""
        return next(iter(self.of_kind("group", str)), DEFAULT_GROUP)

    def settings(self) -> Settings | None:
        return next((handover.settings for handover in self.handovers()), None)


def note_group(log: Log, stream: str, group: str) -> None:
    """Let other commands find the workers. One that starts with us may be noting the same."""
    if Metadata(log, stream).group() != group:
        with suppress(FencedError), closing(log.writer(f"headrace.{stream}.group")) as writer:
            writer.commit({checkpoints(stream): [note("group", "", group)]})
