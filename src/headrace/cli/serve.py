"""`headrace serve`."""

import logging
import tomllib
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from headrace.cli.logs import start_service_log
from headrace.cli.options import LogOptions, Where
from headrace.cli.signals import stop_on_signal
from headrace.errors import ConfigError
from headrace.stream.config import DEFAULT_PATH, Config, _parse, load_config
from headrace.stream.log.opening import DEFAULT_STATE, open_log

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
        loaded, refused = _load(config)
        start_service_log(log_format)
        from headrace.service.server import Listener
        from headrace.stream.worker import Worker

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


def _load(path: Path) -> tuple[Config, dict[str, ConfigError]]:
    """Set aside the streams whose own settings are wrong, as long as another is left."""
    try:
        return load_config(path), {}
    except ConfigError as whole:
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            streams = dict(table["streams"].items())
        except (OSError, ValueError, KeyError, AttributeError):
            raise whole from None
        refused = {}
        for name, body in list(streams.items()):
            try:
                _parse(table | {"streams": {name: body}})
            except ConfigError as error:
                refused[name] = ConfigError(f"{path.name}: {error}")
                del streams[name]
        if not streams:
            raise
    config = _parse(table | {"streams": streams})
    state = path.parent / Path(config.state or DEFAULT_STATE).expanduser()
    return (config if config.kafka else replace(config, state=str(state))), refused
