"""`headrace serve`."""

import logging
from contextlib import closing
from pathlib import Path

from headrace.cli.options import LogOptions, Where
from headrace.cli.signals import stop_on_signal
from headrace.stream.config import DEFAULT_PATH, load_config
from headrace.stream.log.opening import open_log


def serve(config: Path = DEFAULT_PATH, /, *, where: Where = LogOptions()) -> None:
    """Run the streams of a configuration until stopped, going on from where they were.

    Parameters
    ----------
    config
        The configuration. Default: headrace.toml.
    """
    with stop_on_signal() as stop:
        from headrace.stream.worker import Worker

        logger = logging.getLogger("headrace")
        logger.setLevel(logging.INFO)
        for handler in logger.handlers:
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

        loaded = load_config(config)
        chosen = where if where.kafka or where.state else loaded
        with closing(open_log(chosen.kafka, chosen.state)) as log:
            worker = Worker(log, loaded)
            logger.info("serving %s from %s", ", ".join(loaded.streams), log)
            worker.run(stop)
        logger.info("stopped")
