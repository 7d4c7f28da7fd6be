"""Translation to librdkafka's settings from kafka-python's, and back for its errors."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from kafka import errors

from headrace.stream.log.kafka.client import variable


def librdkafka_config(settings: dict[str, Any]) -> dict[str, Any]:
    config = {
        "bootstrap.servers": ",".join(settings["bootstrap_servers"]),
        "client.id": settings["client_id"],
        "socket.timeout.ms": settings["request_timeout_ms"],
        "socket.nagle.disable": True,
        # It also spaces out its first connections by this.
        "reconnect.backoff.ms": 10,
        "reconnect.backoff.max.ms": settings["reconnect_backoff_max_ms"],
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        # It would print every retry. This logger is silenced.
        "logger": logging.getLogger("kafka"),
        "log_level": 0,
        "security.protocol": settings["security_protocol"],
        "sasl.mechanism": settings.get("sasl_mechanism"),
        "sasl.username": settings.get("sasl_plain_username"),
        "sasl.password": settings.get("sasl_plain_password"),
    }
    if "ssl_context" in settings:
        # Its own OpenSSL would look for the system's authorities elsewhere than Python's does.
        system = ssl.get_default_verify_paths()
        config["ssl.ca.location"] = variable("CA_FILE") or system.cafile or system.capath
        config["ssl.endpoint.identification.algorithm"] = "https"
        if cert_file := variable("CERT_FILE"):
            config["ssl.certificate.location"] = cert_file
            config["ssl.key.location"] = variable("KEY_FILE") or cert_file
            config["ssl.key.password"] = variable("KEY_PASSWORD")
    return {key: value for key, value in config.items() if value is not None}


@contextmanager
def kafka_python_errors() -> Iterator[None]:
    """Raise what `plain_errors` knows. A broker's codes are positive, and librdkafka's negative."""
    try:
        yield
    except KafkaException as exception:
        error: KafkaError = exception.args[0]
        code = KafkaError.PRODUCER_FENCED if error.code() == KafkaError._FENCED else error.code()
        kind = errors.for_code(code) if code > 0 else errors.KafkaError
        raise kind(error.str()) from exception
