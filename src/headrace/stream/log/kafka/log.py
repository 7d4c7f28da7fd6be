"""The log on Apache Kafka: offsets and errors. Its topics, I/O and group are next door."""

import logging
from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka import TopicPartition as KafkaPartition
from kafka.protocol.consumer import IsolationLevel, OffsetSpec

from headrace.errors import LogError
from headrace.stream.log.kafka import topic_admin
from headrace.stream.log.kafka.admin import AdminPool
from headrace.stream.log.kafka.client import client_settings, listed, replication_factor
from headrace.stream.log.kafka.group import KafkaGroup, address_of_holder
from headrace.stream.log.kafka.io import KafkaReader, KafkaWriter
from headrace.stream.log.protocol import (
    OffsetRange,
    Offsets,
    Retention,
    TopicInfo,
    TopicPartition,
    unavailable,
)

logger = logging.getLogger(__name__)


class KafkaLog:
    def __init__(self, servers: str) -> None:
        self._settings = client_settings(servers)
        self._servers = servers
        self._replicas = replication_factor()
        try:
            self._admins = AdminPool(self._settings)
        except LogError as error:
            protocol = self._settings["security_protocol"]
            hint = "address" if protocol == "PLAINTEXT" else "address, certificates and credentials"
            raise LogError(
                f"cannot reach Kafka at {servers} over {protocol}; check the {hint}"
            ) from error

    def __str__(self) -> str:
        return f"Kafka at {self._servers}"

    def create(self, topics: Mapping[str, Retention], partitions: int) -> None:
        self._admins.call(
            f"create {listed(topics)}",
            lambda admin: topic_admin.create(admin, topics, partitions, self._replicas),
        )

    def require_lasting(self, topics: Mapping[str, Retention]) -> None:
        for topic, configs in self._configs(topics).items():
            topic_admin.require_lasting(topic, topics[topic], configs)
        wanted = self._replicas or self._admins.call("count brokers", topic_admin.default_replicas)
        for topic, info in self.describe(topics).items():
            if info.replicas < wanted:
                message = "%s has %d of %d replicas; add some with kafka-reassign-partitions"
                logger.warning(message, topic, info.replicas, wanted)

    def configured_as(self, topics: Mapping[str, Retention]) -> set[str]:
        return {
            topic
            for topic, configs in self._configs(topics).items()
            if topic_admin.is_configured_as(topics[topic], configs)
        }

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        if not topics:
            return {}
        return self._admins.call(
            f"look up {listed(topics)}", lambda admin: topic_admin.describe(admin, topics)
        )

    def partitions(self, topic: str) -> int:
        return sum(info.partitions for info in self.describe([topic]).values())

    def spans(
        self, places: Collection[TopicPartition], settled: bool = False
    ) -> dict[TopicPartition, OffsetRange]:
        level = IsolationLevel.READ_UNCOMMITTED if settled else IsolationLevel.READ_COMMITTED

        def look(admin: KafkaAdminClient) -> dict[TopicPartition, OffsetRange]:
            partitions = [KafkaPartition(*place) for place in places]
            try:
                starts, ends = (
                    admin.list_partition_offsets(dict.fromkeys(partitions, spec), level)
                    for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
                )
            except (errors.UnknownTopicOrPartitionError, errors.UnknownBrokerIdError) as error:
                found = topic_admin.describe(admin, {place.topic for place in places})
                raise type(error)(unavailable(places, found) or error) from error
            spans = {
                place: OffsetRange(starts[place].offset, ends[place].offset) for place in places
            }
            if unknown := [place for place, span in spans.items() if min(span) < 0]:
                raise errors.OffsetNotAvailableError(listed(unknown))
            return spans

        return self._admins.call(f"list the offsets of {listed(places)}", look) if places else {}

    def reader(self, positions: Offsets) -> KafkaReader:
        return KafkaReader(self._settings, positions)

    def writer(self, name: str) -> KafkaWriter:
        return KafkaWriter(self._settings, name, self.describe)

    def trim(self, place: TopicPartition, below: int) -> None:
        wanted = {KafkaPartition(*place): below}
        self._admins.call(f"trim {place}", lambda admin: admin.delete_records(wanted))

    def group(self, name: str, topics: Collection[str], address: str, session: float) -> KafkaGroup:
        return KafkaGroup(self._settings, name, topics, address, session)

    def borrow(self, group: str, places: Collection[TopicPartition]) -> nullcontext[bool]:
        """A member that comes later fences the borrower, as it would any other writer."""
        return nullcontext(all(self.holder(group, place) is None for place in places))

    def holder(self, group: str, place: TopicPartition) -> str | None:
        def look(admin: KafkaAdminClient) -> str | None:
            # A cluster that no group has joined yet has no coordinator to ask.
            with suppress(errors.CoordinatorNotAvailableError):
                described = admin.describe_groups([group])[group]
                # An error comes as text, beside an empty list of members.
                if (error := described["error"]) and "GroupIdNotFound" not in error:
                    refused = "Authorization" in error
                    raise (errors.AuthorizationError if refused else errors.RetriableError)(error)
                return address_of_holder(described, place)
            return None

        return self._admins.call(f"look up group {group}", look)

    def close(self) -> None:
        self._admins.close()

    def _configs(self, topics: Collection[str]) -> dict[str, dict[str, Any]]:
        return self._admins.call(
            f"read the settings of {listed(topics)}",
            lambda admin: topic_admin.read_configs(admin, topics),
        )
