"""Reading labels, and working out the task when nobody has named it."""

import reprlib
from functools import lru_cache
from typing import Any

from msgspec import Struct

from headrace.errors import EventError
from headrace.features.packing import pack
from headrace.features.schema import class_name, task_for_numbers
from headrace.features.values import to_number
from headrace.learners.model import MAX_CLASSES, MAX_MAGNITUDE, Features, Task

WARM_UP = 200
"""Guesses about the task and the columns can be revised until this many events are learned."""
MAX_CLASS_LENGTH = 200
_MAX_SAMPLE_BYTES = 10_000_000


class Target(Struct):
    task: Task | None = None
    settled: bool = False
    sample: list[tuple[Features, float]] = []
    """Whole numbers may be classes or quantities. While that is open, examples are kept here."""
    classes: dict[str, str] = {}
    """The first spelling of each class, by its spelling without case."""
    ids: list[str | None] = []
    """Those of the sample's last examples."""
    size: int = 0
    """The bytes that the sample has taken in. Past their limit it keeps labels alone."""

    def settle(self, task: Task) -> None:
        self.task = task
        self._close()

    def task_after(self, raw: Any) -> Task:
        """Say what the task will be once this label is taken. Raise if it cannot be taken."""
        task = self.task or "classification"
        if task == "unsupervised":
            raise EventError("the stream has no target, so it takes no labels")
        if not self.settled and (number := _numeric(raw)) is not None:
            task = task_for_numbers([*(label for _, label in self.sample), number])
        if task == "regression":
            if to_number(raw) is None:
                shown = reprlib.repr(raw)
                raise EventError(f"the label {shown} is not a number within ±{MAX_MAGNITUDE}")
        elif (spelling := _spelling(raw))[1] not in self.classes:
            name = spelling[0]
            if len(name) > MAX_CLASS_LENGTH:
                raise EventError(f"the label is longer than {MAX_CLASS_LENGTH} characters")
            if len(self.classes) >= MAX_CLASSES:
                raise EventError(f"the label {name!r} would make over {MAX_CLASSES:,} classes")
        return task

    def known(self, raw: Any) -> Any:
        """Give what models learn for a sound label that brings nothing new, or else None."""
        if raw is None:
            return None
        if self.task == "regression":
            return None if (number := to_number(raw)) is None else number or 0.0  # Not -0.0.
        return self.classes.get(_spelling(raw)[1])

    def peek(self, raw: Any) -> Any:
        """Turn a label that `task_after` has passed into what models learn."""
        if self.task == "unsupervised":
            return None
        if self.task == "regression":
            return self.known(raw)
        name, key = _spelling(raw)
        return self.classes.get(key, name)

    def read(self, raw: Any) -> Any:
        """Like `peek`, but a new class is remembered."""
        if self.task in ("regression", "unsupervised"):
            return self.peek(raw)
        name, key = _spelling(raw)
        return self.classes.setdefault(key, name)

    def observe(self, x: Features, raw: Any, id: str | None) -> None:
        """Keep a learned example for as long as the task is open."""
        number = _numeric(raw)
        if number is None or number % 1 or len(self.sample) >= WARM_UP:
            self._close()
            return
        size = len(pack(x))
        fits = self.size + size <= _MAX_SAMPLE_BYTES
        self.size += size * fits
        self.sample.append((x if fits else Features({}, {}, {}), number))
        self.ids.append(id)

    def withdraw(self, id: str, x: Features | None, raw: Any) -> None:
        """Undo `observe`. An example that was stored without its id is found by its content."""
        if id in self.ids:
            from_end = self.ids[::-1].index(id) + 1
            del self.sample[-from_end], self.ids[-from_end]
        elif x and (example := (x, to_number(raw) or 0.0)) in self.sample[: -len(self.ids) or None]:
            self.sample.remove(example)

    def _close(self) -> None:
        self.settled, self.sample, self.ids, self.size = True, [], [], 0


def _numeric(raw: Any) -> float | None:
    return None if isinstance(raw, bool) else to_number(raw)


def _spelling(raw: Any) -> tuple[str, str]:
    """Give a label's class name, and that name folded. Most labels are a few short words."""
    is_short_word = type(raw) is str and len(raw) <= MAX_CLASS_LENGTH
    return _cached_spelling(raw) if is_short_word else _spell(raw)


def _spell(raw: Any) -> tuple[str, str]:
    return (name := class_name(raw)), folded(name)


_cached_spelling = lru_cache(maxsize=MAX_CLASSES)(_spell)


def folded(name: str) -> str:
    return " ".join(name.casefold().split())
