"""Reading a shard's share of the input topics."""

import logging
import time
from collections.abc import Collection, Mapping

from msgspec import json

from headrace.errors import LogError, OutOfRangeError
from headrace.stream.envelope import to_input
from headrace.stream.log.protocol import (
    Fetched,
    Log,
    Message,
    OffsetRange,
    Offsets,
    Reader,
    TopicInfo,
    TopicPartition,
    unavailable,
)
from headrace.stream.processor.records import Alert, Input, Op
from headrace.stream.runtime.retention import InputTrimmer
from headrace.stream.settings import Settings
from headrace.stream.store.metadata import Assignment, InputIds, Metadata, note
from headrace.stream.topics import STORES, Shard

logger = logging.getLogger(__name__)
_REVIEW_SECONDS = 3.0
_MAX_BATCH_BYTES = 16_000_000


class Source:
    """Partition P of every input topic belongs to shard P modulo the number of shards."""

    def __init__(self, log: Log, shard: Shard, settings: Settings, positions: Offsets) -> None:
        self.positions = dict(positions)
        self.trouble: str | None = None
        """Why some input cannot be read now, for as long as that lasts."""
        self.outage: str | None = None
        """The trouble, if it is that the log cannot serve a partition that it has."""
        self.ids: dict[str, str] = {}
        """The id of each topic that the positions are in, and of the journal and snapshots."""
        self.store_replaced = False
        """One of those two was made anew. Whoever takes a snapshot for that clears this."""
        self.fetched: list[Fetched] = []
        """The records of the last poll."""
        self.notes: list[Message] = []
        """Checkpoints to commit with the positions. Whoever does so clears them."""
        self.retention = InputTrimmer(log, shard, settings.retention_mb * 1e6)
        self._log = log
        self._settings = settings
        self._shard = shard
        self._shards = settings.shards
        self._ops: dict[str, Op] = {
            **dict.fromkeys([shard.place("events").topic, *settings.topics], "event"),
            **dict.fromkeys([shard.place("labels").topic, *settings.label_topics], "label"),
        }
        self._stores = [shard.place(topic).topic for topic in STORES]
        self._reader: Reader | None = None
        self._spans: dict[TopicPartition, OffsetRange] = {}
        self._review_at = 0.0
        self._unread: list[Fetched] = []
        self._former_ids: set[str] = set()
        self._handed_over: list[tuple[TopicPartition, int, str | None]] | None = None
        self._said: set[str] = set()

    def poll(self, limit: int, timeout: float) -> list[Input]:
        self.fetched = []
        if time.monotonic() >= self._review_at and (alerts := self.review()):
            return alerts
        if self._reader is None:
            time.sleep(timeout)
            return []
        if not (self._unread or self._fetch(self._reader, limit, timeout)):
            self.close()
            return self.review()
        self.fetched, self._unread = _split(self._unread, _MAX_BATCH_BYTES)
        if self._unread:
            self.positions |= {place: offsets[-1] + 1 for place, offsets, _ in self.fetched}
        else:
            self.positions |= self._reader.positions()
        return [
            to_input(message, self._ops[place.topic], place, offset)
            for place, offsets, messages in self.fetched
            for offset, message in zip(offsets, messages, strict=True)
        ]

    def lag(self) -> int:
        """Count the offsets still to read, as of the last review."""
        return sum(max(0, span.end - self.positions[place]) for place, span in self._spans.items())

    def expect(self, ends: Offsets) -> None:
        """Count records that are known to have been written since the last review."""
        for place in ends.keys() & self._spans.keys():
            self._spans[place] = OffsetRange(
                self._spans[place].start, max(self._spans[place].end, ends[place])
            )

    def review(self) -> list[Input]:
        """Look for new partitions and for records that are gone. Return alerts about the latter."""
        self._review_at = time.monotonic() + _REVIEW_SECONDS
        self.fetched = []
        if self._handed_over is None and not self._read_notes():
            self._set_trouble(f"waiting until every worker runs with shards = {self._shards}")
            return []
        found = self._describe([*self._ops, *self._stores])
        known = dict(self.ids)
        alerts = [alert for topic in found if (alert := self._follow(topic, found[topic].id))]
        self._take_handovers(found)

        places = self._my_places(found)
        self.outage = unavailable(places, found)
        places = [each for each in places if each.partition not in found[each.topic].leaderless]
        try:
            spans = self._log.spans(places, settled=True)
        except LogError as error:
            # A broker that has just died is still called the leader. Read on from the others.
            self.outage = str(error)
            same = self.ids == known
            spans = {place: self._spans[place] for place in places if same and place in self._spans}
        else:
            alerts += [alert for each in spans.items() if (alert := self._check(*each))]
        missing = [
            f"waiting for topic {each} to be created" for each in self._ops if each not in found
        ]
        self._set_trouble(self.outage or next(iter(missing), None))

        if alerts or self.ids != known:
            self._write_notes()
        if alerts or self.ids != known or spans.keys() != self._spans.keys():
            self.close()
        self._spans = spans
        if self._reader is None and spans:
            self._reader = self._log.reader({place: self.positions[place] for place in spans})
        return [Input("alert", json.encode(alert)) for alert in alerts]

    def close(self) -> None:
        self._unread = []
        if self._reader:
            self._reader.close()
            self._reader = None

    def _fetch(self, reader: Reader, limit: int, timeout: float) -> bool:
        """Say whether the positions still hold."""
        try:
            self._unread = reader.poll(limit, timeout)
        except OutOfRangeError:
            return False
        # Events go first, so that fewer labels have to wait.
        self._unread.sort(key=lambda each: self._ops[each.place.topic] == "label")
        # A reader asks by name, and would go on from its old offset in a topic made anew.
        found = self._describe({each.place.topic for each in self._unread})
        return all(info.id == self.ids[topic] for topic, info in found.items())

    def _describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """A broker that is behind may still show a topic that we have seen replaced."""
        found = self._log.describe(topics) if topics else {}
        return {topic: info for topic, info in found.items() if info.id not in self._former_ids}

    def _follow(self, topic: str, id: str) -> Alert | None:
        former, self.ids[topic] = self.ids.get(topic, id), id
        if former == id:
            return None
        self._former_ids.add(former)
        if topic in self._stores:
            self.store_replaced = True
            return Alert("reset", f"{topic} was made anew; events that only it held are lost")
        self.positions |= {place: 0 for place in self.positions if place.topic == topic}
        return Alert("reset", f"{topic} was made anew; reading it from its start")

    def _read_notes(self) -> bool:
        """When `shards` changes, partitions move. Go on only once every shard has let go."""
        notes = Metadata(self._log, self._shard.stream)
        handovers, ids = notes.handovers(), notes.input_ids()
        if any(handover.settings.shards != self._shards for handover in handovers):
            return False
        self.retention.restore(notes)
        self.ids = ids.get(self._shard.number, {})
        self._handed_over = [
            (place, position, ids.get(handover.shard, {}).get(place.topic))
            for handover in handovers
            if handover.shard != self._shard.number
            for place, position in handover.read
        ]
        return True

    def _write_notes(self) -> None:
        """The handover is written again, as its positions may be in a topic that is gone."""
        number = self._shard.number
        handover = Assignment(number, self._settings, list(self.positions.items()))
        self.notes = [
            note("shard", str(number), handover),
            note("inputs", str(number), InputIds(number, self.ids)),
        ]

    def _take_handovers(self, found: Mapping[str, TopicInfo]) -> None:
        """Take each position once its topic is there, unless it is in an earlier one."""
        waiting = []
        for place, position, id in self._handed_over or ():
            if place.topic not in found:
                waiting.append((place, position, id))
            elif id in (None, found[place.topic].id):
                self.positions[place] = max(position, self.positions.get(place, 0))
        self._handed_over = waiting

    def _my_places(self, found: Mapping[str, TopicInfo]) -> list[TopicPartition]:
        counts = {topic: found[topic].partitions for topic in self._ops if topic in found}
        sizes = set(counts.values())
        if len(sizes) > 1 and any(size % self._shards for size in sizes):
            self._say_once(f"labels may reach the wrong shard, as partitions differ: {counts}")
        places = [
            TopicPartition(topic, number) for topic in counts for number in range(counts[topic])
        ]
        return [place for place in places if place.partition % self._shards == self._shard.number]

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            logger.warning("%s: %s", self._shard, trouble)
        self.trouble = trouble

    def _check(self, place: TopicPartition, span: OffsetRange) -> Alert | None:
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


def _split(fetched: list[Fetched], room: int) -> tuple[list[Fetched], list[Fetched]]:
    """Cut after the record that fills so many bytes."""
    for index, (place, offsets, messages) in enumerate(fetched):
        for count, message in enumerate(messages, 1):
            if (room := room - message.size()) <= 0:
                head = Fetched(place, offsets[:count], messages[:count])
                rest = [Fetched(place, offsets[count:], messages[count:]), *fetched[index + 1 :]]
                return [*fetched[:index], head], [each for each in rest if each.messages]
    return fetched, []
