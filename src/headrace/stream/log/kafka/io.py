"""Reading committed records from Kafka, and writing them in transactions."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer
from kafka import TopicPartition as KafkaPartition

from headrace.errors import LogError
from headrace.stream.log.kafka.client import listed, plain_errors, within
from headrace.stream.log.kafka.hooks import Undecodable, allow_a_lookup, pass_undecodable_records
from headrace.stream.log.protocol import (
    Batch,
    Fetched,
    Message,
    Offsets,
    TopicInfo,
    TopicPartition,
    Unreadable,
    unavailable,
)

MAX_MESSAGE_BYTES = 8 * 2**20
DELIVERY_SECONDS = 20
TRANSACTION_SECONDS = 30
_ELECTION_SECONDS = 5
_MAX_POLL_BYTES = 16_000_000
_POLL_SLICE = 250
_QUICK = {"metrics_enabled": False, "allow_auto_create_topics": False}


class KafkaReader:
    def __init__(self, settings: dict[str, Any], positions: Offsets) -> None:
        self._positions = dict(positions)
        self._doing = f"read {listed(positions)}"
        with plain_errors(self._doing):
            self._consumer = KafkaConsumer(
                **settings,
                **_QUICK,
                enable_auto_commit=False,
                isolation_level="read_committed",
                auto_offset_reset="none",
                fetch_max_wait_ms=200,
                retry_backoff_ms=20,
            )
            allow_a_lookup(self._consumer)
            pass_undecodable_records(self._consumer)
            self._consumer.assign([KafkaPartition(*place) for place in positions])
            for place, offset in positions.items():
                self._consumer.seek(KafkaPartition(*place), offset)

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        with plain_errors(self._doing):
            polled = self._poll(limit, timeout)
            for place in self._positions:
                position = self._consumer.position(KafkaPartition(*place), timeout_ms=0)
                if position is None:
                    raise LogError(f"cannot read {place}: the position is lost")
                self._positions[place] = position
        return [
            Fetched(
                TopicPartition(*partition),
                [record.offset for record in records],
                [
                    Unreadable(None, reason=record.value.decode())
                    if type(record.value) is Undecodable
                    else Message(record.value, record.key, record.headers or None)
                    for record in records
                ],
            )
            for partition, records in polled.items()
        ]

    def positions(self) -> Offsets:
        return dict(self._positions)

    def close(self) -> None:
        with suppress(LogError):
            within(2, "close", lambda: self._consumer.close(autocommit=False, timeout_ms=0))

    def _poll(self, limit: int, timeout: float) -> dict[KafkaPartition, list[Any]]:
        """Take a slice at a time: the consumer bounds only compressed bytes."""
        polled: dict[KafkaPartition, list[Any]] = {}
        size = 0
        while limit and size < _MAX_POLL_BYTES:
            wanted = min(limit, _POLL_SLICE)
            got = self._consumer.poll(0 if polled else timeout * 1_000, max_records=wanted)
            for partition, records in got.items():
                polled.setdefault(partition, []).extend(records)
                size += sum([record.serialized_value_size for record in records])
            if sum(map(len, got.values())) < wanted:
                break
            limit -= wanted
        return polled


class KafkaWriter:
    """Only one batch is ever in flight, which bounds memory: the producer itself would not."""

    def __init__(
        self,
        settings: dict[str, Any],
        name: str,
        describe: Callable[[Collection[str]], dict[str, TopicInfo]],
    ) -> None:
        self._describe = describe
        self._known: set[str] = set()
        with plain_errors(f"take over {name}"):
            self._producer = KafkaProducer(
                **settings,
                **_QUICK,
                transactional_id=name,
                transaction_timeout_ms=TRANSACTION_SECONDS * 1_000,
                delivery_timeout_ms=DELIVERY_SECONDS * 1_000,
                max_block_ms=DELIVERY_SECONDS * 1_000,
                max_request_size=MAX_MESSAGE_BYTES,
                batch_size=256 * 1_024,
                linger_ms=20,
                # Each transaction waits out the last one's markers in sleeps of this length.
                retry_backoff_ms=1,
            )
        try:
            within(TRANSACTION_SECONDS, f"take over {name}", self._producer.init_transactions)
        except Exception:
            self.close()
            raise

    def commit(self, batch: Batch) -> Offsets:
        places = [place for place, messages in batch.items() if messages]
        return within(
            TRANSACTION_SECONDS + 5,
            f"commit to {listed(places)}",
            lambda: self._transact(batch),
            lambda waited: self._check(places, waited),
        )

    def close(self) -> None:
        # No abort: it can hang, and the next writer of this name or the time-out does it anyway.
        with suppress(LogError):
            within(2, "close", lambda: self._producer.close(timeout=0))

    def _check(self, places: list[TopicPartition], waited: float) -> None:
        """The producer would retry in a tight loop until it timed out, and not say what for."""
        try:
            found = self._describe({place.topic for place in places})
        except LogError:
            return
        if waited < _ELECTION_SECONDS:
            found = {topic: info._replace(leaderless=frozenset()) for topic, info in found.items()}
        if reason := unavailable(places, found):
            raise LogError(f"cannot commit: {reason}")

    def _transact(self, batch: Batch) -> Offsets:
        send = self._producer.send
        for topic in {place.topic for place, messages in batch.items() if messages} - self._known:
            allow_a_lookup(self._producer)
            self._producer.partitions_for(topic)
            self._known.add(topic)
        self._producer.begin_transaction()
        sent = {
            place: [
                send(place.topic, each.value, each.key, each.headers, place.partition)
                for each in messages
            ]
            for place, messages in batch.items()
            if messages
        }
        self._producer.flush()
        ends = {place: _delivered(place, futures) for place, futures in sent.items()}
        self._producer.commit_transaction()
        return ends


def _delivered(place: TopicPartition, futures: list[Any]) -> int:
    """kafka-python commits a transaction even if its records were lost, so check every one."""
    for future in futures:
        if not future.succeeded():
            with plain_errors(f"write to {place}"):
                future.get(timeout=DELIVERY_SECONDS)
    return int(futures[-1].value.offset) + 1
