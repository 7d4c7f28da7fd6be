"""JSON Lines: one object a line, flattened by dotted path."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from headrace.errors import SourceError
from headrace.producers.options import ReadOptions
from headrace.producers.tables.feed import Feed
from headrace.producers.tables.lines import LineDecoder, sample_text
from headrace.producers.tables.records import Batch, Preview, Record, align, flatten
from headrace.producers.tables.splitter import reject_undecoded


class JsonLinesReader:
    def __init__(self, feed: Feed, options: ReadOptions) -> None:
        self._feed = feed
        self._encoding = options.encoding
        text = sample_text(feed, options.encoding, min_lines=1)
        first = next((line.strip() for line in text.head if line.strip()), "")
        if first.startswith("[") or first == "{":
            raise SourceError(
                f"{feed.name} is one JSON document, not JSON Lines; "
                "write one object a line, as `jq -c '.[]'` does"
            )
        sample = self._batch(chain(text.head, *text.further), first_line=1)
        self.preview = Preview(sample, text.complete, text.notes, typed=True)

    @property
    def progress(self) -> float | None:
        return self._feed.progress

    def batches(self, follow: bool) -> Iterator[Batch]:
        line = 1
        for lines in LineDecoder(self._feed.name, self._encoding).lines(self._feed.blocks(follow)):
            yield self._batch(lines, line)
            line += len(lines)

    def _batch(self, lines: Iterable[str], first_line: int) -> Batch:
        numbered = enumerate(lines, first_line)
        return align([_parse(line, raw) for line, raw in numbered if raw.strip()], self._feed.name)


def _parse(line: int, raw: str) -> tuple[Record, dict[str, str]]:
    record = reject_undecoded(Record(line, raw, []))
    if record.problem:
        return record, {}
    try:
        # Unlike msgspec, json takes the NaN that Python programs write.
        value = json.loads(raw)
        if isinstance(value, dict):
            cells = dict(flatten(value))
            if "\\u" in raw:
                "".join(chain(cells, cells.values())).encode()  # Half a surrogate pair fails here.
            return record, cells
        record.problem = "is not a JSON object"
    except (ValueError, RecursionError) as error:
        record.problem = f"is not valid JSON: {getattr(error, 'msg', error)}"
    return record, {}
