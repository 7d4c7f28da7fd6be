"""What every kafka-python client here shares: its settings, secrets, errors and time limits."""

import logging
import os
import re
import ssl
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import Any, TypeVar

from kafka import errors

from headrace.errors import ConfigError, FencedError, LogError, OutOfRangeError, suggest

T = TypeVar("T")

REQUEST_SECONDS = 10
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})")

# It reports every retry, and at its debug level it prints records and credentials.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)


def client_settings(servers: str) -> dict[str, Any]:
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


def _security() -> dict[str, Any]:
    """A password implies TLS unless the protocol says otherwise, so it cannot leak by default."""
    username, password = _variable("USERNAME"), _variable("PASSWORD")
    ca_file, cert_file = _variable("CA_FILE"), _variable("CERT_FILE")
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
                key_password = _variable("KEY_PASSWORD") or ""
                context.load_cert_chain(cert_file, _variable("KEY_FILE"), key_password)
        except OSError as error:
            raise ConfigError(f"cannot load the TLS files of HEADRACE_KAFKA_*: {error}") from None
    return settings


def _variable(name: str) -> str | None:
    return os.environ.get(f"HEADRACE_KAFKA_{name}") or None


def _choice(name: str, choices: tuple[str, ...], default: str) -> str:
    value = (_variable(name) or default).upper()
    if value not in choices:
        raise ConfigError(f"HEADRACE_KAFKA_{name} cannot be {value!r}; {suggest(value, choices)}")
    return value


@contextmanager
def plain_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (errors.ProducerFencedError, errors.InvalidProducerEpochError) as error:
        raise FencedError(f"cannot {doing}: another process has taken over") from error
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRangeError(f"cannot {doing}: the offset is gone") from error
    except (errors.AuthorizationError, errors.SaslAuthenticationFailedError) as error:
        raise ConfigError(f"Kafka does not allow this user to {doing}: {_brief(error)}") from error
    except (errors.KafkaError, OSError, ValueError) as error:
        raise LogError(f"cannot {doing}: {_brief(error)}") from error


def within(seconds: float, doing: str, call: Callable[[], T]) -> T:
    """Give up on a call that takes too long. Several of kafka-python's have no time limit."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if not result.done():
        raise LogError(f"cannot {doing}: Kafka has not answered for {seconds:g} s")
    with plain_errors(doing):
        return result.result()


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
