"""CSV, TSV and their kin."""

from collections.abc import Collection, Iterator

from headrace.producers.options import ReadOptions
from headrace.producers.tables.dialect import SEPARATOR_NAMES, find_dialect
from headrace.producers.tables.feed import Feed
from headrace.producers.tables.layout import find_layout
from headrace.producers.tables.lines import LineDecoder, sample_text
from headrace.producers.tables.records import Batch, Preview, Record
from headrace.producers.tables.splitter import Splitter


class DelimitedReader:
    def __init__(self, feed: Feed, options: ReadOptions, expected: Collection[str]) -> None:
        self._feed = feed
        self._encoding = options.encoding
        text = sample_text(feed, options.encoding, min_lines=1 if options.header is False else 2)
        given = options.separator or ("tab" if options.format == "tsv" else None)
        self._dialect = find_dialect(text.head, given)
        records = Splitter(self._dialect).split(text.head, final=True)
        self._layout = find_layout(records, options.header, expected, feed.name)
        records += self._probed(text.further, any("\n" in record.raw for record in records))

        separator = self._dialect.separator
        notes = [*text.notes, *self._layout.notes]
        if separator != "," and self._dialect.width > 1 and not given:
            notes.insert(0, f"separator: {SEPARATOR_NAMES.get(separator, separator)}")
        sample = self._layout.batch(records)
        self.preview = Preview(sample, text.complete, notes, likely_point=separator != ";")

    @property
    def progress(self) -> float | None:
        return self._feed.progress

    def batches(self, follow: bool) -> Iterator[Batch]:
        splitter = Splitter(self._dialect)
        for lines in LineDecoder(self._feed.name, self._encoding).lines(self._feed.blocks(follow)):
            yield self._layout.batch(splitter.split(lines))
        if rest := splitter.split([], final=True):
            yield self._layout.batch(rest)

    def _probed(self, runs: list[list[str]], cells_span_lines: bool) -> Iterator[Record]:
        for lines in runs:
            # A run may begin inside a quoted cell, whose lines could pass for rows.
            in_step = not cells_span_lines
            for record in Splitter(self._dialect).split(lines):
                if len(record.cells) == self._dialect.width:
                    in_step = in_step or "\n" in record.raw
                    if in_step:
                        record.line = self._layout.first_line  # Unknown, but among the data.
                        yield record
