"""A Kafka consumer group that shares partitions out and reads none of them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from headrace.errors import LogError
from headrace.stream.log.kafka_client import plain_errors, within
from headrace.stream.log.protocol import Place

_CLIENT_PREFIX = "headrace@"


class _Assignment(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on kafka-python's I/O thread, where anything but setting a field would stall it."""

    def __init__(self) -> None:
        self.held: set[Place] = set()

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self.held = {Place(*partition) for partition in assigned}

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        """Work goes on during a rebalance. If a partition moves, its new holder fences us."""

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self.held = set()


class KafkaGroup:
    def __init__(
        self,
        settings: dict[str, Any],
        name: str,
        topics: Collection[str],
        address: str,
        session: float,
    ) -> None:
        self._name = name
        self._topics = list(topics)
        self._settings = settings | {
            "group_id": name,
            "client_id": _CLIENT_PREFIX + address,
            "enable_auto_commit": False,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
            # The default gives partition 0 of every topic, and so every stream, to one member.
            "partition_assignment_strategy": [RoundRobinPartitionAssignor],
            "session_timeout_ms": int(session * 1_000),
            "heartbeat_interval_ms": int(session * 100),
            "request_timeout_ms": int(session * 1_000) + 20_000,
            "connections_max_idle_ms": int(session * 1_000) + 540_000,
            "max_poll_interval_ms": int(session * 1_000) + 15_000,
            "metadata_max_age_ms": 10_000,
        }
        self._consumer: Any = None
        self._assignment = _Assignment()
        self._generation = 0

    def poll(self, timeout: float) -> set[Place]:
        with plain_errors(f"join group {self._name}"):
            if self._consumer is None:
                self._consumer = KafkaConsumer(**self._settings)
                self._consumer.subscribe(self._topics, listener=self._assignment)
            self._consumer.pause(*self._consumer.assignment())
            self._consumer.poll(timeout * 1_000)
            generation = self._consumer.group_metadata().generation_id
        # After a missed generation, a partition that is still ours may have been another's.
        missed = self._generation > 0 and generation > self._generation + 1
        self._generation = max(generation, self._generation)
        return set() if missed else self._assignment.held

    def leave(self) -> None:
        consumer, self._consumer = self._consumer, None
        self._assignment, self._generation = _Assignment(), 0
        if consumer is not None:
            with suppress(LogError):
                within(5, "leave", lambda: consumer.close(autocommit=False, timeout_ms=3_000))


def address_of_holder(group: dict[str, Any], place: Place) -> str | None:
    for member in group["members"]:
        assignment = member["member_assignment"] or {"assigned_partitions": []}
        for held in assignment["assigned_partitions"]:
            if held["topic"] == place.topic and place.partition in held["partitions"]:
                return str(member["client_id"]).removeprefix(_CLIENT_PREFIX)
    return None
