"""`headrace run`."""

from pathlib import Path

from headrace.cli.console import print_json
from headrace.cli.options import (
    AsJson,
    Learning,
    LearnOptions,
    LogOptions,
    Reading,
    Sending,
    Source,
    StreamName,
    Watching,
    WatchOptions,
    Where,
    check_not_input,
    stream_name,
)
from headrace.cli.signals import stop_on_signal
from headrace.producers.options import ReadOptions
from headrace.producers.replay.options import SendOptions


def run(
    *sources: Source,
    name: StreamName = None,
    holdout: str | None = None,
    predictions: Path | None = None,
    as_json: AsJson = False,
    reading: Reading = ReadOptions(),
    learning: Learning = LearnOptions(),
    sending: Sending = SendOptions(),
    where: Where = LogOptions(),
    watch: Watching = WatchOptions(),
) -> None:
    """Replay files, learn them and report, in one process.

    Parameters
    ----------
    holdout
        After learning, score this file without learning from it. A share, such as 0.2, holds
        back that much of the sources instead, chosen by the seed.
    predictions
        Write every prediction to this file, as JSON Lines.
    """
    from headrace.cli.job import Job, log_for_job, run_job
    from headrace.cli.views.summary import print_summary
    from headrace.cli.watching import watching

    for output in (predictions, watch.report):
        check_not_input(output, holdout, *sources)
    job = Job(stream_name(name, sources), sources, reading, learning, sending, holdout, predictions)
    with log_for_job(where) as log, stop_on_signal() as stop, watching(watch, stop) as showcase:
        report = showcase.reports[job.stream] = run_job(log, job, stop, showcase)
        (print_json if as_json else print_summary)(report)
