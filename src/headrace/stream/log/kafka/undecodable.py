"""Replacing undecodable records with placeholders, in a fetch response.

A seek cannot get a consumer past such a record to the rest of its batch, as each fetch decodes the
batch from its start. So the batch is rewritten before the consumer sees it, in Kafka's record batch
format 2, with its offsets and its transaction unchanged.
"""

import struct
from collections.abc import Iterator
from typing import Any

from kafka import codec, errors
from kafka.net.manager import KafkaConnectionManager
from kafka.protocol.consumer import FetchRequest
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import calc_crc32c, decode_varint

from headrace.stream.log.protocol import UNDECODABLE

_HEADER = DefaultRecordBatch.HEADER_STRUCT
_CODECS = [bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode]


class RepairingConnections(KafkaConnectionManager):  # type: ignore[misc]
    """Every record is decoded twice, so use these only after one has failed."""

    def send(self, request: Any, *arguments: Any, **options: Any) -> Any:
        response = super().send(request, *arguments, **options)
        return response.add_callback(_repair) if isinstance(request, FetchRequest) else response


def _repair(response: Any) -> None:
    for partition in (each for topic in response.responses for each in topic.partitions):
        data, at, batches = bytes(partition.records or b""), 0, []
        for batch in MemoryRecords(data):
            encoded = data[at : (at := at + batch.size_in_bytes)]
            # A bad checksum is damage, which may pass and must not be skipped.
            if batch.magic == 2 and batch.validate_crc() and _decoding_error(encoded):
                encoded = _with_records(encoded, list(_repaired_records(batch, encoded)))
            batches.append(encoded)
        partition.records = b"".join([*batches, data[at:]])


def _decoding_error(encoded: bytes) -> Exception | None:
    try:
        list(DefaultRecordBatch(encoded))
    except (errors.UnsupportedCodecError, MemoryError):
        raise
    except Exception as error:  # Each codec has errors of its own.
        return error
    return None


def _repaired_records(batch: DefaultRecordBatch, encoded: bytes) -> Iterator[bytes]:
    """Each record starts with its length, attributes, time delta and offset delta."""
    at = next_delta = 0
    try:
        body = _CODECS[batch.compression_type](encoded[_HEADER.size :])
        for _ in range(batch.records_count):
            length, start = decode_varint(body, at)
            delta, _ = decode_varint(body, decode_varint(body, start + 1)[1])
            record = body[at : (at := start + length)]
            if error := _decoding_error(_with_records(encoded, [record])):
                if not isinstance(error.__context__, UnicodeDecodeError):
                    raise error
                record = _placeholder(delta, "a header's key is not UTF-8")
            yield record
            next_delta = delta + 1
    except MemoryError:
        raise
    except Exception as error:
        # There is no telling where the next record begins.
        for delta in range(next_delta, batch.last_offset_delta + 1):
            yield _placeholder(delta, f"its batch is malformed ({type(error).__name__})")


def _with_records(encoded: bytes, records: list[bytes]) -> bytes:
    """Give a batch other records, uncompressed."""
    offset, _, epoch, magic, _, attributes, *unchanged, _ = _HEADER.unpack_from(encoded)
    attributes &= ~DefaultRecordBatch.CODEC_MASK
    checked = struct.pack(">hiqqqhii", attributes, *unchanged, len(records)) + b"".join(records)
    sized = struct.pack(">ibI", epoch, magic, calc_crc32c(checked)) + checked
    return struct.pack(">qi", offset, len(sized)) + sized


def _placeholder(offset_delta: int, reason: str) -> bytes:
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, batch_size=1_024)
    builder.append(offset_delta, 0, None, None, [(UNDECODABLE, reason.encode())])
    return bytes(builder.build()[_HEADER.size :])
