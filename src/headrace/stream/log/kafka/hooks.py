"""The private parts of kafka-python that are used. Only headrace's own clients are affected."""

from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint


class Undecodable(bytes):
    """In place of a record's value: why there is none."""


def allow_a_lookup(client: KafkaConsumer | KafkaProducer) -> None:
    """Whatever the settings, a client waits 100 ms between looking up one topic and the next."""
    cluster = getattr(
        client, "_cluster" if isinstance(client, KafkaConsumer) else "_metadata", None
    )
    if cluster is not None:
        cluster._last_refresh_ms = 0


def pass_undecodable_records(consumer: KafkaConsumer) -> None:
    """Left alone, a consumer cannot get past such a record, nor reach the rest of its batch."""
    unpack = consumer._fetcher.PartitionRecords
    consumer._fetcher.PartitionRecords = lambda offset, partition, records, **options: unpack(
        offset, partition, _Batches(records), **options
    )


class _Batches:
    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if type(batch) is DefaultRecordBatch:
            batch.__class__ = _Batch
        return batch


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    """Its checksum has been verified, so what fails here was written so, and would fail again."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        offset = self.base_offset - 1
        try:
            self._maybe_uncompress()
            for _ in range(self._num_records):
                start = self._pos
                try:
                    record = self._read_msg()
                except UnicodeDecodeError:
                    record = _stand_in(self._skip(start), "a header's key is not UTF-8")
                offset = record.offset
                yield record
        except (errors.UnsupportedCodecError, MemoryError):
            raise
        except Exception as error:
            # Each codec has errors of its own. There is no telling where the next record begins.
            for rest in range(offset + 1, self.last_offset + 1):
                yield _stand_in(rest, f"its batch is malformed ({type(error).__name__})")

    def _skip(self, start: int) -> int:
        """Give the record's offset. It starts: length, attributes, time delta, offset delta."""
        length, at = decode_varint(self._buffer, start)
        self._pos = at + length  # type: ignore[misc]
        _, at = decode_varint(self._buffer, at + 1)
        return int(self.base_offset + decode_varint(self._buffer, at)[0])


def _stand_in(offset: int, reason: str) -> DefaultRecord:
    return DefaultRecord(0, offset, 0, 0, None, Undecodable(reason.encode()), [])
