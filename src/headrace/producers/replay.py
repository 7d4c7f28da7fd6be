"""Sending a data set into a stream, with no row lost or doubled however often it is stopped."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from hashlib import sha256
from uuid import uuid4

from msgspec.structs import replace

from headrace.errors import ConfigError
from headrace.producers.bookmark import Bookmark, Reading, find_bookmark
from headrace.producers.outbox import Outbox
from headrace.producers.pacing import Pacer, timetable
from headrace.producers.sending import SendOptions
from headrace.producers.source import Dataset, Source
from headrace.stream import topics
from headrace.stream.log.protocol import Log, Place, Positions, Writer
from headrace.stream.schema import FEATURE_KINDS, Kind, Schema
from headrace.stream.store.checkpoints import Notes, note


class Replay:
    def __init__(
        self, log: Log, stream: str, dataset: Dataset, options: SendOptions, shards: int
    ) -> None:
        self.sent = 0
        self.skipped = 0
        """Rows that an earlier replay had sent."""
        self.ends: Positions = {}
        self._log, self._stream, self._dataset, self._options = log, stream, dataset, options
        self._pacer = Pacer(timetable(options, dataset.schema))

        self._schema_note = _combined(stream, known_schema(Notes(log, stream)), dataset.schema)
        if options.label_delay and not dataset.schema.target:
            raise ConfigError("--label-delay needs --target")
        topics.create_inputs(log, stream, shards)
        topic = topics.Shard(stream).place("events").topic
        self._places = [Place(topic, n) for n in range(log.partitions(topic) if shards > 1 else 1)]

    @property
    def progress(self) -> float | None:
        shares = [source.progress for source in self._dataset.sources]
        if self._options.follow or None in shares:
            return None
        return sum(share or 0.0 for share in shares) / len(shares)

    def steps(self) -> Generator[None, None, None]:
        """Send everything. Yield after each commit, and often while waiting: stop there at will."""
        for source in self._dataset.sources:
            # A file's name, not its path, so that a moved file's old replay is fenced too.
            identity = os.fsencode(source.path.resolve().name) if source.path else uuid4().bytes
            sender = sha256(identity).hexdigest()[:16]
            with closing(self._log.writer(f"headrace.{self._stream}.replay.{sender}")) as writer:
                yield from self._send(source, sender, writer)

    def _send(self, source: Source, sender: str, writer: Writer) -> Iterator[None]:
        before = Bookmark(path="")
        if source.path:
            before = find_bookmark(Notes(self._log, self._stream), source, source.path)
        reading = Reading(source, before)
        name = source.path.name if source.path else source.name
        outbox = Outbox(self._places, self._dataset.schema, name, sender, self._options.label_delay)

        for chunk in source.chunks(self._options.follow and source is self._dataset.sources[-1]):
            if not chunk:
                self._pacer.rest()
            old, new = reading.split(chunk)
            self.skipped += len(old)
            for number, row in enumerate(old, reading.rows - len(old) + 1):
                if number > before.labelled:
                    outbox.hold_label(number, row)
            for rows in self._pacer.release(new):
                for number, row in enumerate(rows, reading.rows + 1):
                    outbox.add(number, row)
                reading.add(rows)
                self._commit(writer, outbox, reading)
                self.sent += len(rows)
                yield
        reading.finish()
        outbox.release_labels(through=reading.rows)
        self._commit(writer, outbox, reading)
        yield

    def _commit(self, writer: Writer, outbox: Outbox, reading: Reading) -> None:
        """The rows and the bookmark after them are one transaction."""
        if not (batch := outbox.empty()):
            return
        notes = []
        if reading.before.path:
            bookmark = reading.bookmark(outbox.labelled(reading.rows))
            notes.append(note("file", bookmark.path, bookmark))
        if not self.ends:
            notes.append(note("schema", "", self._schema_note))
        ends = writer.commit({**batch, topics.checkpoints(self._stream): notes})
        self.ends |= {place: ends[place] for place in batch}


def known_schema(notes: Notes) -> Schema | None:
    """Gather what earlier replays and the stream's settings say of its columns."""
    replayed = next(iter(notes.of_kind("schema", Schema)), None)
    if not (settings := notes.settings()):
        return replayed
    replayed = replayed or Schema()
    ignored: dict[str, Kind] = dict.fromkeys(settings.ignore, "ignored")
    columns = replayed.columns | settings.columns | ignored
    return Schema(
        target=settings.target,
        task=settings.task or (replayed.task if replayed.target == settings.target else None),
        id=settings.id or replayed.id,
        columns={name: kind for name, kind in columns.items() if name != settings.target},
    )


def _combined(stream: str, known: Schema | None, new: Schema) -> Schema:
    """Add a data set's schema to the stream's. The worker would not follow a change, so refuse."""
    if known is None:
        return new
    pairs = [("the target", known.target, new.target), ("the task", known.task, new.task)]
    pairs += [
        (f"column {name!r}", kind, new.columns.get(name))
        for name, kind in known.columns.items()
        if kind in FEATURE_KINDS and known.target
    ]
    for what, was, now in pairs:
        if was and now and was != now:
            raise ConfigError(
                f"stream {stream!r} cannot change {what} from {was} to {now}. "
                "Undo that, or start afresh with a new --name"
            )
    return replace(new, columns=known.columns | new.columns)
