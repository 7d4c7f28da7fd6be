"""What every kafka-python client here shares: its settings, secrets, errors and time limits."""

import logging
import os
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from threading import Thread
from typing import Any, TypeVar

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector

from headrace.errors import ConfigError, FencedError, LogError, OutOfRangeError, suggest

T = TypeVar("T")

REQUEST_SECONDS = 10
_CLIENTS = ("kafka-python", "confluent")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_FENCED = (errors.ProducerFencedError, errors.InvalidProducerEpochError)
_REFUSED = (
    errors.InvalidReplicationFactorError,
    errors.InvalidConfigurationError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
)
_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})")

# It reports every retry, and at its debug level it prints records and credentials.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)


def connection_settings(servers: str) -> dict[str, Any]:
    addresses = [address.strip() for address in servers.split(",")]
    matches = [_ADDRESS.fullmatch(address) for address in addresses]
    if not all(match and int(match[2]) < 2**16 for match in matches):
        # Not quoted back, in case it is a URL that holds a password.
        raise ConfigError("the Kafka address must be HOST:PORT, or several with commas between")
    return _security() | {
        "bootstrap_servers": addresses,
        "client_id": "headrace",
        "bootstrap_timeout_ms": 5_000,
        "request_timeout_ms": REQUEST_SECONDS * 1_000,
        "reconnect_backoff_max_ms": 1_000,
    }


def data_settings(settings: dict[str, Any], connections: type | None = None) -> dict[str, Any]:
    """Add what a producer or a consumer needs to the settings of a connection."""

    def network_client(**configs: Any) -> KafkaNetClient:
        selector = NetworkSelector(**configs)
        manager = connections(selector, **configs) if connections else None
        client = KafkaNetClient(selector, manager, **configs)
        # kafka-python does not pass these settings on to its topic look-ups, which would then
        # create a deleted topic again, and wait 100 ms between one topic and the next.
        client.cluster.config |= {"allow_auto_create_topics": False, "retry_backoff_ms": 10}
        return client

    return settings | {"kafka_client": network_client, "metrics_enabled": False}


def replication_factor() -> int | None:
    value = variable("REPLICATION_FACTOR")
    if value and not re.fullmatch(r"[1-9][0-9]?", value):
        raise ConfigError(f"HEADRACE_KAFKA_REPLICATION_FACTOR must be 1 to 99, not {value!r}")
    return int(value) if value else None


def uses_confluent() -> bool:
    name = (variable("CLIENT") or "kafka-python").lower()
    if name not in _CLIENTS:
        raise ConfigError(f"HEADRACE_KAFKA_CLIENT cannot be {name!r}; {suggest(name, _CLIENTS)}")
    if name == "confluent" and not find_spec("confluent_kafka"):
        raise ConfigError(
            "HEADRACE_KAFKA_CLIENT=confluent needs an extra: pip install 'headrace[confluent]'"
        )
    return name == "confluent"


def _security() -> dict[str, Any]:
    """A password implies TLS unless the protocol says otherwise, so it cannot leak by default."""
    username, password = variable("USERNAME"), variable("PASSWORD")
    ca_file, cert_file = variable("CA_FILE"), variable("CERT_FILE")
    implied = "SASL_SSL" if username or password else "SSL" if ca_file or cert_file else "PLAINTEXT"
    protocol = _choice("PROTOCOL", _PROTOCOLS, implied)
    settings: dict[str, Any] = {"security_protocol": protocol}
    if protocol.startswith("SASL"):
        if not (username and password):
            raise ConfigError(
                f"{protocol} needs HEADRACE_KAFKA_USERNAME and HEADRACE_KAFKA_PASSWORD"
            )
        settings["sasl_mechanism"] = _choice("MECHANISM", _MECHANISMS, "PLAIN")
        settings |= {"sasl_plain_username": username, "sasl_plain_password": password}
    if protocol.endswith("SSL"):
        try:
            context = settings["ssl_context"] = ssl.create_default_context(cafile=ca_file)
            if cert_file:
                key_password = variable("KEY_PASSWORD") or ""
                context.load_cert_chain(cert_file, variable("KEY_FILE"), key_password)
        except OSError as error:
            raise ConfigError(f"cannot load the TLS files of HEADRACE_KAFKA_*: {error}") from None
    return settings


def variable(name: str) -> str | None:
    return os.environ.get(f"HEADRACE_KAFKA_{name}") or None


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    value = (variable(name) or default).upper()
    if value not in choices:
        raise ConfigError(f"HEADRACE_KAFKA_{name} cannot be {value!r}; {suggest(value, choices)}")
    return value


@contextmanager
def plain_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRangeError(f"cannot {doing}: the offset is gone") from error
    except (errors.AuthorizationError, errors.SaslAuthenticationFailedError) as error:
        raise ConfigError(f"Kafka does not allow this user to {doing}: {_brief(error)}") from error
    except _REFUSED as error:
        # kafka-python quotes the whole request before the broker's reason.
        reason = re.search(r"error_message=(['\"])(.+?)\1", str(error))
        raise ConfigError(f"cannot {doing}: {reason[2] if reason else _brief(error)}") from error
    except (errors.KafkaError, OSError, ValueError) as error:
        # A producer that learns of it in the middle of a batch wraps it in a plain KafkaError.
        if any(isinstance(each, _FENCED) for each in (error, *error.args)):
            raise FencedError(f"cannot {doing}: another process has taken over") from error
        raise LogError(f"cannot {doing}: {_brief(error)}") from error


def within(
    seconds: float, doing: str, call: Callable[[], T], check: Callable[[float], None] | None = None
) -> T:
    """Give up on a call that takes too long. Several of kafka-python's have no time limit.

    Every second, `check` is told how long it has been, and may raise.
    """
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    started = time.monotonic()
    while wait([result], min(seconds, 1.0)).not_done:
        if (waited := time.monotonic() - started) >= seconds:
            raise LogError(f"cannot {doing}: Kafka has not answered for {seconds:g} s")
        if check:
            check(waited)
    with plain_errors(doing):
        return result.result()


def close_within(seconds: float, client: Any, **options: Any) -> None:
    with suppress(LogError):
        within(seconds, "close", lambda: client.close(**options))


def listed(names: Iterable[object]) -> str:
    """Name topics or partitions in an error's one line."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:6]) + (f" and {len(texts) - 6} more" if texts[6:] else "")


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
