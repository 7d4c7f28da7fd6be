"""Making and inspecting Kafka's topics. kafka-python leaves many errors inside its results."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from headrace.errors import ConfigError
from headrace.stream.log.kafka.client import REQUEST_SECONDS
from headrace.stream.log.kafka.io import MAX_MESSAGE_BYTES
from headrace.stream.log.protocol import Retention, TopicInfo

_MAX_REPLICAS = 3
_LASTING = {"retention.ms": "-1", "retention.bytes": "-1"}
# Kafka frees space a whole segment at a time.
_SMALL_SEGMENTS = {"segment.bytes": str(32 * 2**20)}
_POLICIES = {
    Retention.RECENT: {"cleanup.policy": "delete"},
    Retention.UNTIL_TRIMMED: {"cleanup.policy": "delete"} | _LASTING | _SMALL_SEGMENTS,
    Retention.LATEST_BY_KEY: {
        "cleanup.policy": "compact",
        "segment.bytes": str(2 * MAX_MESSAGE_BYTES),
    },
}
# Topics of 0.1 and 0.2 are known by these very values.
CONFIGS = {
    keep: policy | {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
    for keep, policy in _POLICIES.items()
}


def describe(admin: KafkaAdminClient, topics: Collection[str]) -> dict[str, TopicInfo]:
    found = {}
    for topic in admin.describe_topics(list(topics)):
        if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            continue
        if topic["error_code"]:
            raise errors.for_code(topic["error_code"])(topic["name"])
        partitions = topic["partitions"]
        found[topic["name"]] = TopicInfo(
            str(topic.get("topic_id")),
            len(partitions),
            frozenset(each["partition_index"] for each in partitions if each["leader_id"] < 0),
            min((len(each["replica_nodes"]) for each in partitions), default=0),
        )
    return found


def default_replicas(admin: KafkaAdminClient) -> int:
    """A broker that is down counts too, as long as a write could succeed without it."""
    brokers = admin.describe_cluster()["brokers"]
    live = sum(not broker.get("is_fenced") for broker in brokers)
    return max(1, min(_MAX_REPLICAS, len(brokers), 2 * live))


def create(
    admin: KafkaAdminClient, topics: Mapping[str, Retention], partitions: int, replicas: int | None
) -> None:
    found = describe(admin, topics)
    short = [name for name in topics if name not in found or found[name].partitions < partitions]
    if not short:
        return
    replicas = replicas or default_replicas(admin)
    # Half of the replicas, rounded up, so that writing goes on while one broker is down.
    in_sync = {"min.insync.replicas": str((replicas + 1) // 2)}
    for topic in short:
        # Another process may be doing just the same.
        with suppress(errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):
            if topic in found:
                admin.create_partitions({topic: partitions})
            else:
                shape = {"num_partitions": partitions, "replication_factor": replicas}
                admin.create_topics({topic: shape | {"configs": CONFIGS[topics[topic]] | in_sync}})
    deadline = time.monotonic() + REQUEST_SECONDS
    while short := _not_ready(describe(admin, short), short, partitions):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError(f"{short[0]} lacks partitions, or leaders for them")
        time.sleep(0.02)


def _not_ready(found: Mapping[str, TopicInfo], topics: list[str], partitions: int) -> list[str]:
    return [
        topic
        for topic in topics
        if topic not in found or found[topic].partitions < partitions or found[topic].leaderless
    ]


def read_configs(admin: KafkaAdminClient, topics: Collection[str]) -> dict[str, dict[str, Any]]:
    """A refusal comes as no settings at all. So does a topic that is too new for a broker."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    for _ in range(10):
        described = admin.describe_configs(resources, config_filter="all").get("topic", {})
        if not (hidden := [topic for topic in topics if not described.get(topic)]):
            return dict(described)
        time.sleep(0.1)
    raise ConfigError(
        f"Kafka does not show the settings of {', '.join(hidden)}, so headrace cannot tell "
        "whether records would expire there; allow this user DescribeConfigs"
    )


def is_configured_as(keep: Retention, configs: Mapping[str, Any]) -> bool:
    """A value that merely comes from the broker's defaults does not count."""
    own = {
        key: config["value"]
        for key, config in configs.items()
        if config["config_source"] == "DYNAMIC_TOPIC_CONFIG"
    }
    return CONFIGS[keep].items() <= own.items()


def require_lasting(topic: str, keep: Retention, configs: Mapping[str, Any]) -> None:
    values = {key: config["value"] for key, config in configs.items()}
    policies = {each.strip() for each in (values.get("cleanup.policy") or "").split(",")}
    by_key = keep == Retention.LATEST_BY_KEY
    if by_key and policies == {"compact"}:
        return
    allowed = {"compact", "delete"} if by_key else {"delete"}
    if policies <= allowed and _LASTING.items() <= values.items():
        return
    needed = {"cleanup.policy": "compact"} if by_key else {"cleanup.policy": "delete"} | _LASTING
    wrong = " and ".join(f"{key}={to}" for key, to in needed.items() if values.get(key) != to)
    raise ConfigError(
        f"Kafka would expire {topic}, and the stream's state with it; set {wrong} on that topic, "
        "or if it is not meant for headrace, give the stream another name"
    )
