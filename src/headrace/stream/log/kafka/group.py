"""A Kafka consumer group that shares partitions out and reads none of them."""

from collections.abc import Collection
from contextlib import suppress
from itertools import cycle
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import IllegalStateError
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment

from headrace.errors import LogError
from headrace.stream.log.kafka.client import plain_errors, within
from headrace.stream.log.protocol import TopicPartition

_CLIENT_PREFIX = "headrace@"
_A_WEEK_MS = 7 * 24 * 3_600_000


class _RoundRobin(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """kafka-python's raises KeyError when members subscribe to different topics."""

    @classmethod
    def assign(cls, cluster: Any, members: list[Any]) -> dict[str, Any]:
        wanted = {member.member_id: member.metadata.topics for member in members}
        held: dict[str, dict[str, list[int]]] = {id: {} for id in wanted}
        turns = cycle(sorted(wanted))
        for topic in sorted({topic for topics in wanted.values() for topic in topics}):
            for partition in sorted(cluster.partitions_for_topic(topic) or ()):
                taker = next(id for id in turns if topic in wanted[id])
                held[taker].setdefault(topic, []).append(partition)
        return {
            id: ConsumerProtocolAssignment(cls.version, [*topics.items()], b"")
            for id, topics in held.items()
        }


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """One stay in the group. It polls on a thread of its own, in calls that do not time out.

    If a join completes between two polls, kafka-python drops its result, and can be left with no
    assignment and no heartbeat for good. Its callbacks run on its I/O thread, so they only queue.
    """

    def __init__(self, settings: dict[str, Any], topics: list[str]) -> None:
        self.news: SimpleQueue[set[TopicPartition] | Exception] = SimpleQueue()
        self._consumer = KafkaConsumer(**settings)
        # Or a first member would deal out no partitions at all, and only then look them up.
        self._consumer.topics()
        self._consumer.subscribe(topics, listener=self)
        Thread(target=self._stay, daemon=True).start()

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self.news.put({TopicPartition(*partition) for partition in assigned})

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        """Work goes on during a rebalance. If a partition moves, its new holder fences us."""

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self.news.put(set())

    def end(self) -> None:
        with suppress(LogError):
            within(5, "leave", lambda: self._consumer.close(autocommit=False, timeout_ms=3_000))

    def _stay(self) -> None:
        try:
            while True:
                self._consumer.poll(timeout_ms=_A_WEEK_MS)
                # A record came, so there is a new partition. Nobody needs to read it here.
                with suppress(KeyError, IllegalStateError):
                    self._consumer.pause(*self._consumer.assignment())
        except Exception as error:
            self.news.put(error)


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
            "partition_assignment_strategy": [_RoundRobin],
            "session_timeout_ms": int(session * 1_000),
            "heartbeat_interval_ms": int(session * 100),
            "request_timeout_ms": int(session * 1_000) + 20_000,
            "connections_max_idle_ms": int(session * 1_000) + 540_000,
            "max_poll_interval_ms": int(session * 1_000) + 15_000,
            "metadata_max_age_ms": 10_000,
        }
        self._membership: _Membership | None = None
        self._held: set[TopicPartition] | None = None

    def poll(self, timeout: float) -> set[TopicPartition] | None:
        with plain_errors(f"join group {self._name}"), suppress(Empty):
            self._membership = self._membership or _Membership(self._settings, self._topics)
            news = self._membership.news.get(timeout=timeout)
            if isinstance(news, Exception):
                raise news
            self._held = news
        return self._held

    def leave(self) -> None:
        if self._membership:
            self._membership.end()
        self._membership = self._held = None


def address_of_holder(group: dict[str, Any], place: TopicPartition) -> str | None:
    for member in group["members"]:
        assignment = member["member_assignment"] or {"assigned_partitions": []}
        for held in assignment["assigned_partitions"]:
            if held["topic"] == place.topic and place.partition in held["partitions"]:
                return str(member["client_id"]).removeprefix(_CLIENT_PREFIX)
    return None
