from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from broker import Broker

REPEATS = 3


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="headrace-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def real_kafka() -> Iterator[str]:
    with scratch() as folder:
        broker = Broker(folder)
        broker.start()
        try:
            yield broker.address
        finally:
            broker.kill()
