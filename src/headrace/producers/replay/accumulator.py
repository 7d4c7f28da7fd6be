"""Turning rows into batches of records by partition, with each delayed label in its turn."""

from collections import defaultdict, deque
from dataclasses import dataclass

from msgspec import json

from headrace.features.schema import MAX_EVENT_BYTES, Schema
from headrace.features.values import MAX_ID_LENGTH
from headrace.producers.source import Row
from headrace.stream.envelope import to_message
from headrace.stream.log.protocol import Message, TopicPartition
from headrace.stream.processor.records import BrokenRow, Input
from headrace.stream.topics import partition_for

_BROKEN_EXCERPT = 100_000
_WITHHELD = "(withheld, as it may hold an ignored column)"
_encode = json.Encoder().encode


@dataclass
class RecordAccumulator:
    """A row and its delayed label share a partition, so a file always gives the same results."""

    partitions: list[TopicPartition]
    schema: Schema
    source: str
    sender: str
    delay: int
    withhold: bool
    """Whether to leave out a broken row's own text."""

    def __post_init__(self) -> None:
        self._batch: dict[TopicPartition, list[Message]] = defaultdict(list)
        self._has_schema: set[TopicPartition] = set()
        self._held: deque[tuple[int, TopicPartition, Message]] = deque()

    def add(self, first: int, rows: list[Row]) -> None:
        """Take rows, which are numbered from `first`."""
        for number, row in enumerate(rows, first):
            if not row.held_out:
                self._add(number, row)

    def _add(self, number: int, row: Row) -> None:
        fields, id = row.fields, self._id(row)
        held = bool(self.delay) and self.hold_label(number, row)
        if held:
            fields = {name: cell for name, cell in fields.items() if name != self.schema.target}
        partition, value = self._partition_for(number, id), _encode(fields)
        problem = row.problem
        if len(value) > MAX_EVENT_BYTES:
            problem = f"the row is larger than {MAX_EVENT_BYTES:,} bytes"
        input = Input(
            op="broken" if problem else "event",
            value=_encode(BrokenRow(self._excerpt(row), problem)) if problem else value,
            origin=f"{self.source}:{row.line}",
            id=id,
            ref=f"{self.sender}:{number}" if held and not id else None,
            schema=None if partition in self._has_schema else _encode(self.schema),
        )
        self._has_schema.add(partition)
        self._batch[partition].append(to_message(input, id.encode() if id else None))
        if self._held:
            self.release_labels(through=number - self.delay)

    def hold_label(self, number: int, row: Row) -> bool:
        """Queue a row's label, if it has one."""
        label = row.fields.get(self.schema.target or "")
        if label is None or row.problem or row.held_out:
            return False
        id = self._id(row)
        ref = None if id else f"{self.sender}:{number}"
        value = _encode({"id": id or ref, "label": label})
        input = Input("label", value, f"{self.source}:{row.line}", ref=ref)
        self._held.append(
            (
                number,
                self._partition_for(number, id),
                to_message(input, id.encode() if id else None),
            )
        )
        return True

    def release_labels(self, through: int) -> None:
        while self._held and self._held[0][0] <= through:
            _, partition, message = self._held.popleft()
            self._batch[partition].append(message)

    def labelled(self, rows: int) -> int:
        """Of so many rows, count those before the first whose label is held back."""
        return self._held[0][0] - 1 if self._held else rows

    def drain(self) -> dict[TopicPartition, list[Message]]:
        batch, self._batch = self._batch, defaultdict(list)
        return batch

    def _excerpt(self, row: Row) -> str:
        if not self.withhold:
            return row.raw[:_BROKEN_EXCERPT]
        return _encode(row.fields).decode()[:_BROKEN_EXCERPT] if row.fields else _WITHHELD

    def _id(self, row: Row) -> str | None:
        cell = row.fields.get(self.schema.id) if self.schema.id else None
        # One character past the limit gets it rejected. All of it might not fit in a record.
        return None if cell is None else str(cell)[: MAX_ID_LENGTH + 1]

    def _partition_for(self, number: int, id: str | None) -> TopicPartition:
        if id and len(self.partitions) > 1:
            return self.partitions[partition_for(id, len(self.partitions))]
        return self.partitions[number % len(self.partitions)]
