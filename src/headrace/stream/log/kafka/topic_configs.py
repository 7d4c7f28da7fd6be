"""The configuration that Kafka topics are created with, and checks of the one that they have."""

from collections.abc import Mapping
from typing import Any

from headrace.errors import ConfigError
from headrace.stream.log.kafka.writer import MAX_MESSAGE_BYTES
from headrace.stream.log.protocol import Retention

_DELETE = {"cleanup.policy": "delete"}
_COMPACT = {"cleanup.policy": "compact"}
_NO_EXPIRY = {"retention.ms": "-1", "retention.bytes": "-1"}
_LARGE = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
# Topics of 0.1 and 0.2 are known by these very values. Kafka frees space by whole segments.
CONFIGS = {
    Retention.RECENT: _DELETE | _LARGE,
    Retention.UNTIL_TRIMMED: _DELETE | _LARGE | _NO_EXPIRY | {"segment.bytes": str(32 * 2**20)},
    Retention.LATEST_BY_KEY: _COMPACT | _LARGE | {"segment.bytes": str(2 * MAX_MESSAGE_BYTES)},
}


def is_configured_as(retention: Retention, configs: Mapping[str, Any]) -> bool:
    """A value that merely comes from the broker's defaults does not count."""
    return all(
        key in configs
        and (configs[key]["value"], configs[key]["config_source"]) == (to, "DYNAMIC_TOPIC_CONFIG")
        for key, to in CONFIGS[retention].items()
    )


def require_no_expiry(topic: str, retention: Retention, configs: Mapping[str, Any]) -> None:
    values = {key: config["value"] for key, config in configs.items()}
    policies = {each.strip() for each in (values.get("cleanup.policy") or "").split(",")}
    compacted = retention == Retention.LATEST_BY_KEY
    if compacted and policies == {"compact"}:
        return
    allowed = {"compact", "delete"} if compacted else {"delete"}
    if policies <= allowed and _NO_EXPIRY.items() <= values.items():
        return
    needed = _COMPACT if compacted else _DELETE | _NO_EXPIRY
    wrong = " and ".join(f"{key}={to}" for key, to in needed.items() if values.get(key) != to)
    raise ConfigError(
        f"Kafka would expire {topic}, and the stream's state with it; set {wrong} on that topic, "
        "or if it is not meant for headrace, give the stream another name"
    )
