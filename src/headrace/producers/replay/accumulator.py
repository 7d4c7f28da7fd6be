"""Turning rows into batches of records by partition, with each delayed label in its turn."""

from collections import defaultdict, deque
from typing import Any

from msgspec import json

from headrace.features.schema import MAX_EVENT_BYTES, Schema
from headrace.features.values import MAX_ID_LENGTH
from headrace.producers.source import Row
from headrace.stream.envelope import plain_row, to_message
from headrace.stream.log.protocol import Message, TopicPartition
from headrace.stream.processor.records import BrokenRow, Input
from headrace.stream.topics import partition_for

_BROKEN_EXCERPT = 100_000
_WITHHELD = "(withheld, as it may hold an ignored column)"
_encode = json.Encoder().encode


class RecordAccumulator:
    """A row and its delayed label share a partition, so a file always gives the same results."""

    def __init__(
        self,
        partitions: list[TopicPartition],
        schema: Schema,
        source: str,
        sender: str,
        delay: int,
        withhold: bool = False,
    ) -> None:
        """With `withhold`, a broken row's own text is not sent."""
        self._withhold = withhold
        self._partitions = partitions
        self._schema = schema
        self._source = source
        self._sender = sender
        self._delay = delay
        self._batch: dict[TopicPartition, list[Message]] = defaultdict(list)
        self._has_schema: set[TopicPartition] = set()
        self._held: deque[tuple[int, TopicPartition, Message]] = deque()

    def add(self, first: int, rows: list[Row]) -> None:
        """Take rows, which are numbered from `first`."""
        partition, source = self._partitions[0], self._source
        uniform = not (self._delay or self._schema.id or self._partitions[1:])
        for number, row in enumerate(rows, first):
            if row.held_out:
                continue
            if uniform and partition in self._has_schema and not row.problem:
                value = _encode(row.fields)
                if len(value) <= MAX_EVENT_BYTES:
                    self._batch[partition].append(plain_row(value, f"{source}:{row.line}"))
                    continue
            self._add(number, row)

    def _add(self, number: int, row: Row) -> None:
        fields, id = row.fields, self._id(row)
        held = bool(self._delay) and self.hold_label(number, row)
        if held:
            fields = {name: cell for name, cell in fields.items() if name != self._schema.target}
        partition, value = self._partition_for(number, id), _encode(fields)
        problem = row.problem
        if len(value) > MAX_EVENT_BYTES:
            problem = f"the row is larger than {MAX_EVENT_BYTES:,} bytes"
        input = Input(
            op="broken" if problem else "event",
            value=_encode(BrokenRow(self._excerpt(row), problem)) if problem else value,
            origin=f"{self._source}:{row.line}",
            id=id,
            ref=self._ref(number) if held and not id else None,
            schema=None if partition in self._has_schema else _encode(self._schema),
        )
        self._has_schema.add(partition)
        self._batch[partition].append(to_message(input, _key(id)))
        if self._held:
            self.release_labels(through=number - self._delay)

    def hold_label(self, number: int, row: Row) -> bool:
        """Queue a row's label, if it has one."""
        label = row.fields.get(self._schema.target or "")
        if label is None or row.problem or row.held_out:
            return False
        id = self._id(row)
        ref = None if id else self._ref(number)
        value = _encode({"id": id or ref, "label": label})
        input = Input("label", value, f"{self._source}:{row.line}", ref=ref)
        self._held.append((number, self._partition_for(number, id), to_message(input, _key(id))))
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
        if not self._withhold:
            return row.raw[:_BROKEN_EXCERPT]
        return _encode(row.fields).decode()[:_BROKEN_EXCERPT] if row.fields else _WITHHELD

    def _id(self, row: Row) -> str | None:
        cell: Any = row.fields.get(self._schema.id) if self._schema.id else None
        # One character past the limit gets it rejected. All of it might not fit in a record.
        return None if cell is None else str(cell)[: MAX_ID_LENGTH + 1]

    def _ref(self, number: int) -> str:
        return f"{self._sender}:{number}"

    def _partition_for(self, number: int, id: str | None) -> TopicPartition:
        if id and len(self._partitions) > 1:
            return self._partitions[partition_for(id, len(self._partitions))]
        return self._partitions[number % len(self._partitions)]


def _key(id: str | None) -> bytes | None:
    return id.encode() if id else None
