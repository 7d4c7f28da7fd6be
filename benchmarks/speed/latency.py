"""From an event's being due to a reader's seeing its prediction, at a steady rate.

The sender, the contender and the reader each have a process. They share the monotonic clock.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import quantiles

from kafka import KafkaProducer

from benchmarks.common import medians, scratch
from benchmarks.speed.cases import Case
from benchmarks.speed.contenders.exactly_once import stream_table
from benchmarks.speed.isolation import elsewhere, run
from benchmarks.speed.preparing import new_trial, with_topics
from benchmarks.speed.trial import Latency, Trial
from headrace.stream.log.opening import open_log
from headrace.stream.log.protocol import Message, Reader, Retention, TopicPartition
from tests.service.running import start_service

EVENTS_PER_SECOND = 1_000
_WARM_UP_SHARE = 1 / 6
_PATIENCE_SECONDS = 60


def compare(
    case: Case, data: Path, kafka: str, repeats: int, limit: int | None
) -> dict[str, Latency]:
    with scratch() as folder:
        once = partial(_once, trial=new_trial(case, data, folder, limit), kafka=kafka)
        return medians(once, case.contenders, repeats)


def _once(contender: str, trial: Trial, kafka: str) -> Latency:
    first, *events = trial.events()
    with scratch() as folder:
        if contender == "embedded":
            trial, state = trial._replace(topic="speed"), folder / "state"
            with closing(open_log(None, state)) as log:
                log.create(dict.fromkeys([trial.topic, trial.answers], Retention.RECENT), 1)
        else:
            trial, state = with_topics(trial, kafka, []), None
        _send(trial, state, [first])
        with (
            _serving(contender, trial, state, folder),
            closing(open_log(trial.kafka, state)) as log,
            closing(log.reader({TopicPartition(trial.answers): 0})) as reader,
        ):
            _arrivals(reader, 1)  # The contender is up and running.
            with elsewhere(_send, trial, state, events) as sent:
                pairs = zip(_arrivals(reader, len(events)), sent.get(), strict=True)
    waits = [(seen - due) * 1_000 for seen, due in pairs]
    percentiles = quantiles(waits[round(len(waits) * _WARM_UP_SHARE) :], n=100, method="inclusive")
    return Latency(percentiles[49], percentiles[98])


def _serving(
    contender: str, trial: Trial, state: Path | None, folder: Path
) -> AbstractContextManager:
    if contender in ("echo", "plain_consumer"):
        return elsewhere(run, contender, trial)
    where = {"kafka": trial.kafka, "state": state and str(state), "group": trial.topic}
    return start_service(folder, where | {"streams": {trial.topic: stream_table(trial)}})


def _send(trial: Trial, state: Path | None, events: list[bytes]) -> list[float]:
    """Tell when each event was due, not when it left, so that a sender's stall counts too."""
    with _appending(trial, state) if state else _producing(trial) as send:
        start, sent = time.monotonic(), 0
        while sent < len(events):
            time.sleep(max(0, start + sent / EVENTS_PER_SECOND - time.monotonic()))
            due = max(sent, int((time.monotonic() - start) * EVENTS_PER_SECOND)) + 1
            send(events[sent:due])
            sent = due
    return [start + number / EVENTS_PER_SECOND for number in range(len(events))]


@contextmanager
def _producing(trial: Trial) -> Iterator[Callable]:
    with closing(KafkaProducer(bootstrap_servers=trial.kafka)) as producer:
        producer.partitions_for(trial.topic)
        yield lambda events: [producer.send(trial.topic, event) for event in events]


@contextmanager
def _appending(trial: Trial, state: Path) -> Iterator[Callable]:
    with closing(open_log(None, state)) as log, closing(log.writer("sender")) as writer:
        yield lambda events: writer.commit(
            {TopicPartition(trial.topic): list(map(Message, events))}
        )


def _arrivals(reader: Reader, count: int) -> list[float]:
    """Predictions come in their events' order, as each topic has one partition."""
    times: list[float] = []
    while len(times) < count:
        if not (fetched := reader.poll(count, _PATIENCE_SECONDS)):
            raise TimeoutError(f"only {len(times):,} of {count:,} predictions came")
        times += [time.monotonic()] * sum(len(each.messages) for each in fetched)
    return times
