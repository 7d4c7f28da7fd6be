"""`--predictions`: a file with each prediction once, even if an earlier run was killed."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from headrace.cli.console import say
from headrace.stream.log.protocol import Log
from headrace.stream.log.scan import scan
from headrace.stream.processor.records import Outcome
from headrace.stream.processor.state import State
from headrace.stream.topics import Shard


class PredictionFile:
    def __init__(self, path: Path | None, log: Log, states: Sequence[State]) -> None:
        self._file: BinaryIO | None = None
        if path is None:
            return
        places = [Shard(state.stream, state.shard).place("predictions") for state in states]
        published = sum(state.counts.predicted for state in states)
        expired = published - sum(1 for place in places for _ in scan(log, place, settled=True))
        self._file = _reopen(path, keep=max(0, expired))
        for place in places:
            self._write(message.value or b"" for _, message in scan(log, place, settled=True))

    def write(self, outcomes: list[Outcome]) -> None:
        outputs = (output for outcome in outcomes for output in outcome.outputs)
        self._write(output.value for output in outputs if output.topic == "predictions")

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, lines: Iterable[bytes]) -> None:
        if self._file:
            self._file.writelines(line + b"\n" for line in lines)
            self._file.flush()


def _reopen(path: Path, keep: int) -> BinaryIO:
    """Keep only the first lines, which the log can no longer supply."""
    if keep and path.is_file():
        with path.open("r+b") as file:
            lengths = [len(line) for line in islice(file, keep) if line.endswith(b"\n")]
            file.truncate(sum(lengths))
        if len(lengths) < keep:
            say(f"{keep - len(lengths):,} earlier predictions have expired and are not in {path}.")
        return path.open("ab")
    if keep:
        say(f"The first {keep:,} predictions have expired and are not in {path}.")
    return path.open("wb")
