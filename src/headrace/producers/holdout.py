"""A seeded share of a data set's rows, kept from learning so that they can test it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryFile
from typing import IO

from msgspec import json
from msgspec.structs import replace

from headrace.errors import ConfigError
from headrace.producers.source import Row, RowSource, bounded

_SHARE = re.compile(r"(-?\d*[.,]?\d+)(%?)", re.ASCII)
_CHUNK_ROWS = 2_000


def share_in(holdout: str) -> float | None:
    """Read a share, or give None for the name of a file.

    >>> share_in("0.2"), share_in("25%"), share_in("test.csv")
    (0.2, 0.25, None)
    """
    if not (match := _SHARE.fullmatch(holdout)) or Path(holdout).is_file():
        return None
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)


def check_share(share: float) -> None:
    if not 0 < share < 1:
        raise ConfigError(f"a hold-out's share must be between 0 and 1, such as 0.2, not {share:g}")


class Split:
    """Splits sources as they are read, so it works on a pipe. Held rows wait on disk."""

    def __init__(self, share: float, seed: int) -> None:
        check_share(share)
        self.held: list[RowSource] = []
        self.share, self.seed = share, seed
        self._files = ExitStack()

    def marking(self, source: RowSource) -> RowSource:
        """Give a source whose picked rows are marked. Reading it fills one of `held`."""
        held = _Held(source.name, self._files.enter_context(TemporaryFile()))  # noqa: SIM115
        self.held.append(held)
        return _Marked(source, held, self.share, self.seed)

    def close(self) -> None:
        self._files.close()


class _Held:
    path = progress = None

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name = name
        self.file = file

    def chunks(self, follow: bool = False) -> Iterator[list[Row]]:
        self.file.seek(0)
        return bounded((json.decode(line, type=Row) for line in self.file), _CHUNK_ROWS)


class _Marked:
    def __init__(self, whole: RowSource, held: _Held, share: float, seed: int) -> None:
        self.name, self.path = whole.name, whole.path
        self._whole, self._file, self._share, self._seed = whole, held.file, share, seed

    @property
    def progress(self) -> float | None:
        return self._whole.progress

    def chunks(self, follow: bool = False) -> Iterator[list[Row]]:
        self._file.seek(0)
        self._file.truncate()
        is_held = picks(self._share, self._seed)
        for chunk in self._whole.chunks(follow):
            picked = list(zip(chunk, is_held, strict=False))
            self._file.writelines(json.encode(row) + b"\n" for row, held in picked if held)
            yield [replace(row, held_out=True) if held else row for row, held in picked]


def picks(share: float, seed: int) -> Iterator[bool]:
    """Pick one row at random from each stretch, so the share is exact however long the file.

    >>> from itertools import islice
    >>> sum(islice(picks(0.25, seed=1), 100))
    25
    """
    random = Random(seed)
    for stretch in count():
        length = round((stretch + 1) / share) - round(stretch / share)
        pick = random.randrange(length)
        yield from (at == pick for at in range(length))
