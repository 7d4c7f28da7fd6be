"""`headrace replay`."""

from contextlib import closing
from typing import Annotated

from cyclopts import Parameter, validators

from headrace.cli.console import print_json, say
from headrace.cli.options import (
    AsJson,
    LogOptions,
    Reading,
    Sending,
    Source,
    StreamName,
    Where,
    stream_name,
)
from headrace.cli.signals import stop_on_signal
from headrace.errors import ConfigError
from headrace.producers.options import ReadOptions
from headrace.producers.replay.options import SendOptions


def replay(
    *sources: Source,
    name: StreamName = None,
    shards: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1_000))] = None,
    seed: int = 0,
    as_json: AsJson = False,
    reading: Reading = ReadOptions(),
    sending: Sending = SendOptions(),
    where: Where = LogOptions(),
) -> None:
    """Send files into a stream, for `headrace serve` to learn.

    Parameters
    ----------
    shards
        Spread the rows for this many shards. Default: as many as the stream runs with.
    seed
        Seeds --shuffle.
    """
    from headrace.cli.views.dataset import describe_dataset
    from headrace.producers.dataset import open_dataset
    from headrace.producers.replay.memory import StreamMemory
    from headrace.producers.replay.replay import Replay

    stream = stream_name(name, sources)
    with where.open() as log, stop_on_signal() as stop:
        memory = StreamMemory(log, stream)
        settings = memory.settings
        if settings and sending.label_delay >= settings.max_pending:
            raise ConfigError(f"--label-delay must be below max_pending, {settings.max_pending:,}")
        dataset = open_dataset(
            sources, memory.options(reading), known=memory.schema, unused=memory.ignores, seed=seed
        )
        sender = Replay(
            log, stream, dataset, sending, shards or (settings.shards if settings else 1)
        )
        describe_dataset(stream, dataset)
        for finding in sender.mend():
            say(finding)
        with closing(sender.steps()) as steps:
            finished = not any(stop.is_set() for _ in steps)

    if as_json:
        counts = {"sent": sender.sent, "sent_before": sender.skipped, "finished": finished}
        print_json({"stream": stream} | counts)
    else:
        before = f"; {sender.skipped:,} had been sent before" if sender.skipped else ""
        stopped = "" if finished else "Stopped early. "
        print(f"{stopped}Sent {sender.sent:,} rows to {stream}.events{before}.")
