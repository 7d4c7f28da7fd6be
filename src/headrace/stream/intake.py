"""Reading a shard's share of the input topics."""

import logging
import time

from msgspec import json

from headrace.errors import OutOfRangeError
from headrace.stream.core.records import Alert, Input, Op
from headrace.stream.envelope import to_input
from headrace.stream.log.protocol import Log, Place, Positions, Reader, Span
from headrace.stream.settings import Settings
from headrace.stream.store.checkpoints import Notes
from headrace.stream.topics import Shard

logger = logging.getLogger(__name__)
_REVIEW_SECONDS = 3.0


class Intake:
    """Partition P of every input topic belongs to shard P modulo the number of shards."""

    def __init__(self, log: Log, shard: Shard, settings: Settings, positions: Positions) -> None:
        self.positions = dict(positions)
        self.trouble: str | None = None
        """Why some input cannot be read now, for as long as that lasts."""
        self._log = log
        self._shard = shard
        self._shards = settings.shards
        self._ops: dict[str, Op] = {
            **dict.fromkeys([shard.place("events").topic, *settings.topics], "event"),
            **dict.fromkeys([shard.place("labels").topic, *settings.label_topics], "label"),
        }
        self._reader: Reader | None = None
        self._spans: dict[Place, Span] = {}
        self._review_at = 0.0
        self._handed_over = False
        self._said: set[str] = set()

    def poll(self, limit: int, timeout: float) -> list[Input]:
        if time.monotonic() >= self._review_at and (alerts := self.review()):
            return alerts
        if self._reader is None:
            time.sleep(timeout)
            return []
        try:
            fetched = self._reader.poll(limit, timeout)
        except OutOfRangeError:
            self.close()
            return self.review()
        self.positions |= self._reader.positions()
        # Events go first, so that fewer labels have to wait.
        fetched.sort(key=lambda each: self._ops[each.place.topic] == "label")
        return [
            to_input(message, self._ops[place.topic], place, offset)
            for place, offsets, messages in fetched
            for offset, message in zip(offsets, messages, strict=True)
        ]

    def lag(self) -> int:
        """Count the offsets still to read, as of the last review."""
        return sum(max(0, span.end - self.positions[place]) for place, span in self._spans.items())

    def expect(self, ends: Positions) -> None:
        """Count records that are known to have been written since the last review."""
        for place in ends.keys() & self._spans.keys():
            self._spans[place] = Span(
                self._spans[place].start, max(self._spans[place].end, ends[place])
            )

    def review(self) -> list[Input]:
        """Look for new partitions and for records that are gone. Return alerts about the latter."""
        self._review_at = time.monotonic() + _REVIEW_SECONDS
        if not (self._handed_over or self._take_handovers()):
            return []
        spans = self._log.spans(self._my_places(), settled=True)
        alerts = [alert for place, span in spans.items() if (alert := self._check(place, span))]
        if alerts or spans.keys() != self._spans.keys():
            self.close()
        self._spans = spans
        if self._reader is None and spans:
            self._reader = self._log.reader({place: self.positions[place] for place in spans})
        return [Input("alert", json.encode(alert)) for alert in alerts]

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _take_handovers(self) -> bool:
        """When `shards` changes, partitions move. Go on only once every shard has let go."""
        handovers = Notes(self._log, self._shard.stream).handovers()
        if any(handover.settings.shards != self._shards for handover in handovers):
            self._say_once(f"waiting until every worker runs with shards = {self._shards}")
            return False
        for handover in handovers:
            if handover.shard != self._shard.number:
                for place, position in handover.read:
                    self.positions[place] = max(position, self.positions.get(place, 0))
        self._handed_over = True
        return True

    def _my_places(self) -> list[Place]:
        counts = {topic: self._log.partitions(topic) for topic in self._ops}
        for topic in (topic for topic, count in counts.items() if not count):
            self._say_once(f"waiting for topic {topic} to be created")
        sizes = set(counts.values()) - {0}
        if len(sizes) > 1 and any(size % self._shards for size in sizes):
            self._say_once(f"labels may reach the wrong shard, as partitions differ: {counts}")
        places = [Place(topic, number) for topic in counts for number in range(counts[topic])]
        return [place for place in places if place.partition % self._shards == self._shard.number]

    def _check(self, place: Place, span: Span) -> Alert | None:
        position = self.positions.setdefault(place, 0)
        if span.start <= position <= span.end:
            return None
        self.positions[place] = span.start
        if position > span.end:
            return Alert("reset", f"{place} was emptied or made anew; reading it from its start")
        lost = span.start - position
        message = f"{lost:,} records of {place} were removed before they were read, and are lost"
        return Alert("lost", message, {"lost": lost})

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning("%s: %s", self._shard, message)
