"""`headrace serve`."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Literal

from headrace.cli.logs import start_service_log
from headrace.cli.options import LogOptions, Where
from headrace.cli.signals import stop_on_signal
from headrace.learners.river_adapter import trust
from headrace.stream.config import DEFAULT_PATH, load_streams
from headrace.stream.log.opening import open_log

logger = logging.getLogger(__name__)


def serve(
    config: Path = DEFAULT_PATH,
    /,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    advertise: str | None = None,
    log_format: Literal["text", "json"] = "text",
    where: Where = LogOptions(),
) -> None:
    """Run the streams of a configuration until stopped, with the HTTP API and the dashboard.

    Parameters
    ----------
    config
        The configuration. Default: headrace.toml.
    host
        The address to listen on. Any but the default, loopback, needs HEADRACE_TOKEN.
    port
        Default: 8470, or any free port if that is taken.
    advertise
        The URL at which other workers reach this one. Default: where it listens.
    log_format
        Default: text.
    """
    with stop_on_signal() as stop:
        loaded, refused = load_streams(config)
        trust.allow_modules(where.module)
        start_service_log(log_format)
        from headrace.service.server import Listener
        from headrace.stream.runtime.worker import Worker

        listener = Listener(host, port)
        chosen = where if where.kafka or where.state else loaded
        with closing(open_log(chosen.kafka, chosen.state)) as log:
            worker = Worker(log, loaded, (advertise or listener.url).rstrip("/"), refused)
            with listener.serving(worker):
                logger.info(
                    "serving %s from %s at %s", ", ".join(loaded.streams), log, listener.url
                )
                worker.run(stop)
        logger.info("stopped")
