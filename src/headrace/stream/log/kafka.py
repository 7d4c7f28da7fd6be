"""The log on Apache Kafka: topics and offsets. Its reader, writer and group are next door."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from threading import Lock
from typing import Any, TypeVar

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import IsolationLevel, OffsetSpec

from headrace.errors import ConfigError, LogError
from headrace.stream.log.kafka_client import REQUEST_SECONDS, client_settings, within
from headrace.stream.log.kafka_group import KafkaGroup, address_of_holder
from headrace.stream.log.kafka_io import MAX_MESSAGE_BYTES, KafkaReader, KafkaWriter
from headrace.stream.log.protocol import Keep, Place, Positions, Span, TopicInfo

T = TypeVar("T")

_LASTING = {"retention.ms": "-1", "retention.bytes": "-1"}
# Kafka frees space a whole segment at a time.
_SMALL_SEGMENTS = {"segment.bytes": str(32 * 2**20)}
_TOPIC_CONFIGS = {
    Keep.RECENT: {"cleanup.policy": "delete"},
    Keep.UNTIL_TRIMMED: {"cleanup.policy": "delete"} | _LASTING | _SMALL_SEGMENTS,
    Keep.LATEST_BY_KEY: {"cleanup.policy": "compact", "segment.bytes": str(2 * MAX_MESSAGE_BYTES)},
}


class KafkaLog:
    def __init__(self, servers: str) -> None:
        self._settings = client_settings(servers)
        self._servers = servers
        self._one_at_a_time = Lock()
        try:
            self._admin = within(8, "connect", lambda: KafkaAdminClient(**self._settings))
        except LogError as error:
            protocol = self._settings["security_protocol"]
            hint = "address" if protocol == "PLAINTEXT" else "address, certificates and credentials"
            raise LogError(
                f"cannot reach Kafka at {servers} over {protocol}; check the {hint}"
            ) from error

    def __str__(self) -> str:
        return f"Kafka at {self._servers}"

    def create(self, topics: Mapping[str, Keep], partitions: int) -> None:
        self._call(f"create {', '.join(topics)}", lambda: self._create(topics, partitions))

    def require_lasting(self, topics: Collection[str]) -> None:
        resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
        described = self._call(
            "read topics' settings",
            lambda: self._admin.describe_configs(resources, config_filter="all"),
        )
        for topic, configs in described["topic"].items():
            value = {key: config["value"] for key, config in configs.items()}
            if (
                "delete" in value.get("cleanup.policy", "")
                and not _LASTING.items() <= value.items()
            ):
                raise ConfigError(
                    f"Kafka would expire {topic}, and the models with it; "
                    "set retention.ms=-1 and retention.bytes=-1 on that topic"
                )

    def configured_as(self, topics: Mapping[str, Keep]) -> set[str]:
        resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
        described = self._call("read settings", lambda: self._admin.describe_configs(resources))
        return {
            topic
            for topic, configs in described["topic"].items()
            if _TOPIC_CONFIGS[topics[topic]].items()
            <= {key: config["value"] for key, config in configs.items()}.items()
        }

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        described = self._call("look up topics", lambda: self._admin.describe_topics(list(topics)))
        return {
            topic["name"]: TopicInfo(
                str(topic["topic_id"]),
                len(topic["partitions"]),
                frozenset(p["partition_index"] for p in topic["partitions"] if p["leader_id"] < 0),
            )
            for topic in described
            if topic["partitions"]
        }

    def partitions(self, topic: str) -> int:
        return self._call(f"look up {topic}", lambda: self._count([topic])[topic])

    def spans(self, places: Collection[Place], settled: bool = False) -> dict[Place, Span]:
        level = IsolationLevel.READ_UNCOMMITTED if settled else IsolationLevel.READ_COMMITTED

        def offsets(spec: OffsetSpec) -> Any:
            wanted = {TopicPartition(*place): spec for place in places}
            return self._call(
                "list offsets", lambda: self._admin.list_partition_offsets(wanted, level)
            )

        starts, ends = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
        return {place: Span(starts[place].offset, ends[place].offset) for place in places}

    def reader(self, positions: Positions) -> KafkaReader:
        return KafkaReader(self._settings, positions)

    def writer(self, name: str) -> KafkaWriter:
        return KafkaWriter(self._settings, name)

    def trim(self, place: Place, below: int) -> None:
        wanted = {TopicPartition(*place): below}
        self._call(f"trim {place}", lambda: self._admin.delete_records(wanted))

    def group(self, name: str, topics: Collection[str], address: str, session: float) -> KafkaGroup:
        return KafkaGroup(self._settings, name, topics, address, session)

    def borrow(self, group: str, places: Collection[Place]) -> nullcontext[bool]:
        """A member that comes later fences the borrower, as it would any other writer."""
        return nullcontext(all(self.holder(group, place) is None for place in places))

    def holder(self, group: str, place: Place) -> str | None:
        def look() -> str | None:
            # A cluster that no group has joined yet has no coordinator to ask.
            with suppress(errors.CoordinatorNotAvailableError):
                return address_of_holder(self._admin.describe_groups([group])[group], place)
            return None

        return self._call(f"look up group {group}", look)

    def close(self) -> None:
        with suppress(LogError):
            within(2, "close", self._admin.close)

    def _create(self, topics: Mapping[str, Keep], partitions: int) -> None:
        counts = self._count(topics)
        for topic, keep in topics.items():
            configs = _TOPIC_CONFIGS[keep] | {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
            # Another process may be doing just the same.
            with suppress(errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):
                if not counts[topic]:
                    wanted = {"num_partitions": partitions, "configs": configs}
                    self._admin.create_topics({topic: wanted})
                elif counts[topic] < partitions:
                    self._admin.create_partitions({topic: partitions})
        self._admin.wait_for_topics(topics)
        if min(self._count(topics).values()) < partitions:
            time.sleep(0.1)
            self._create(topics, partitions)

    def _count(self, topics: Collection[str]) -> dict[str, int]:
        described = self._admin.describe_topics(list(topics))
        for topic in described:
            if topic["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
                raise errors.for_code(topic["error_code"])(topic["name"])
        return {topic["name"]: len(topic["partitions"]) for topic in described}

    def _call(self, doing: str, call: Callable[[], T]) -> T:
        def alone() -> T:
            # With five requests in flight, the admin client fails the next instead of queueing it.
            if not self._one_at_a_time.acquire(timeout=REQUEST_SECONDS):
                raise errors.KafkaTimeoutError("an earlier request is still unanswered")
            try:
                return call()
            finally:
                self._one_at_a_time.release()

        return within(REQUEST_SECONDS + 5, doing, alone)
