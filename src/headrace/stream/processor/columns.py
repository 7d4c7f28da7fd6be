"""Which kind each column is, and turning an event's fields into features accordingly."""

import reprlib
from collections.abc import Collection, Iterable
from itertools import accumulate
from typing import Any

from headrace import stored
from headrace.errors import EventError
from headrace.features import values
from headrace.features.decoding import MAX_NAME_LENGTH
from headrace.features.flat_reader import FlatReader
from headrace.features.schema import FEATURE_KINDS, MAX_COLUMNS, Kind, class_name
from headrace.learners.model import MAX_MAGNITUDE, Features
from headrace.stream.processor.records import AGAIN
from headrace.stream.settings import Settings

REVIEW_EVERY = 500
"""Events between two looks for guessed columns that have stopped coming."""
MAX_IDLE = 100
"""So few cost little, and a rare column that stays in the table keeps its kind."""
_MAIL_COLUMNS = ("id", "body", "headers", "links", "route", "sender", "subject")


class Columns:
    """Settings come first, then what a replay inferred, then a guess from the first value."""

    def __init__(self, settings: Settings, seen: dict[str, Kind], guessed: Iterable[str]) -> None:
        self.seen = seen
        self.guessed = dict.fromkeys(guessed)
        """Categories by a guess, which the coming events may yet show to be text."""
        self.offered: set[str] = set()
        """What a replay inferred. Like what is declared, it is never retired."""
        self.idle: set[str] = set()
        """Guessed columns that no event has had since the last review."""
        self.whole_values: set[str] = set()
        """Digests of the long categories that models learned before values were capped."""
        self._settings = settings
        self._flat_reader: FlatReader | None = None
        self._refresh()

    def configure(self, settings: Settings) -> None:
        self.seen |= self.in_use()
        self._settings = settings
        self._refresh()

    def conflicts(self, settings: Settings) -> list[str]:
        """Describe how these settings would change the kind of a column in use."""
        wanted = self._resolve(settings)
        return [
            f"column {name!r} from {kind} to {wanted[name]}"
            for name, kind in self.in_use().items()
            if wanted.get(name, kind) != kind
        ]

    def in_use(self) -> dict[str, Kind]:
        return {name: kind for name, kind in self.kinds.items() if kind in FEATURE_KINDS}

    def are_mail(self) -> bool:
        """A replay of mailboxes offers every one of these that the settings do not ignore."""
        return all(name in self.kinds or name in self._settings.ignore for name in _MAIL_COLUMNS)

    def offer(self, inferred: dict[str, Kind]) -> None:
        """Take a producer's kinds for the columns that no model has used."""
        if len(self.seen.keys() | inferred.keys()) > MAX_COLUMNS:
            raise EventError(f"the stream would have more than {MAX_COLUMNS:,} columns")
        self.seen |= inferred | self.in_use()
        self.offered |= inferred.keys()
        self._refresh()

    def would_ignore(self, inferred: dict[str, Kind]) -> set[str]:
        """Name the columns that would be ignored after `offer`."""
        after = Columns(self._settings, dict(self.seen), guessed=())
        after.offer(inferred)
        return after.ignored

    def adopt(self, guesses: dict[str, Kind]) -> None:
        """Keep the guesses that `encode` made, now that their event is known to be sound."""
        self.seen |= guesses
        self._keep_guessing([*self.guessed, *guesses])

    def note(self, xs: Iterable[Features]) -> None:
        """Mark the columns of these events as still coming."""
        for x in xs:
            if not self.idle:
                return
            self.idle.difference_update(x.numbers, x.categories, x.texts)
            if self._has_times:
                stems = (name.rpartition(".")[0] for name in x.numbers)
                self.idle.difference_update(s for s in stems if self.kinds.get(s) == "time")

    def review(self) -> set[str]:
        """Retire the idle columns if they are many, and name them. One that returns is new."""
        kept = self.offered | self._settings.columns.keys()
        retired = idle if len(idle := self.idle - kept) > MAX_IDLE else set()
        if retired:
            self.seen = {name: kind for name, kind in self.seen.items() if name not in retired}
            self._keep_guessing(self.guessed)
        self.idle = self.in_use().keys() - kept
        return retired

    def dump(self) -> stored.state.Columns:
        return stored.state.Columns(
            seen=stored.convert(self.seen, dict[str, str]),
            guessed=list(self.guessed),
            offered=sorted(self.offered),
            idle=sorted(self.idle),
            whole_values=sorted(self.whole_values),
        )

    @classmethod
    def load(cls, state: stored.state.Columns, settings: Settings) -> "Columns":
        columns = cls(settings, stored.convert(state.seen, dict[str, Kind]), state.guessed)
        columns.offered, columns.idle = set(state.offered), set(state.idle)
        columns.whole_values = set(state.whole_values)
        return columns

    def flat_reader(self, target: str) -> FlatReader:
        self._flat_reader = self._flat_reader or FlatReader(self.kinds, target)
        return self._flat_reader

    def encode(
        self, fields: dict[str, Any], checked: dict[str, float] | None = None
    ) -> tuple[Features, dict[str, Kind]]:
        """Check every field. Return the features, and any new guesses. Nothing changes.

        `checked` has any numbers that were read already, in order.
        """
        x = Features(checked or {}, {}, {})
        guesses: dict[str, Kind] = {}
        kinds, numbers, has_time = self.kinds, x.numbers, False
        for name in sorted(fields):
            value, kind = fields[name], kinds.get(name)
            # The commonest case, spelled out for speed.
            if kind == "number" and type(value) in (float, int) and abs(value) <= MAX_MAGNITUDE:
                numbers[name] = float(value)
                continue
            if values.is_blank(value):
                continue
            has_room = len(kinds) + len(guesses) < MAX_COLUMNS
            if (name in self.guessed if kind else has_room) and (guess := self._guess(name, value)):
                kind = guesses[name] = guess
            if kind == "category":
                category = class_name(value)
                is_long = len(category) >= values.MAX_CATEGORY_LENGTH
                x.categories[name] = self._capped(category) if is_long else category
                continue
            _add(x, name, kind, value)
            has_time |= kind == "time"
        if has_time:
            x = Features(dict(sorted(numbers.items())), x.categories, x.texts)
        return x, guesses

    def _capped(self, category: str) -> str:
        is_known = self.whole_values and values.digest(category) in self.whole_values
        return category if is_known else values.capped(category)

    def _keep_guessing(self, names: Iterable[str]) -> None:
        self.guessed = {name: None for name in names if self.seen.get(name) == "category"}
        self._refresh()

    def _refresh(self) -> None:
        self.kinds: dict[str, Kind] = self._resolve(self._settings)
        self.ignored = {name for name, kind in self.kinds.items() if kind == "ignored"}
        self._has_times = "time" in self.kinds.values()
        self._flat_reader = None

    def _guess(self, name: str, value: Any) -> Kind | None:
        if name in self.kinds:
            open_guess = self.kinds[name] == "category" and name not in self._settings.columns
            return "text" if open_guess and values.is_prose(str(value)) else None
        if len(name) > MAX_NAME_LENGTH:
            raise EventError(f"a field's name is longer than {MAX_NAME_LENGTH:,} characters")
        wanted = name not in (self._settings.target, AGAIN) and not ignores(self._settings, name)
        return (
            values.guess_kind(name, value) if wanted and not values.means_missing(value) else None
        )

    def _resolve(self, settings: Settings) -> dict[str, Kind]:
        kinds = self.seen | settings.columns
        if settings.features or settings.ignore or "ignored" in settings.columns.values():
            for name, kind in kinds.items():
                if kind != "id" and ignores(settings, name):
                    kinds[name] = "ignored"
        if settings.id:
            kinds[settings.id] = "id"
        if settings.target:
            kinds.pop(settings.target, None)
        return kinds


def ignores(settings: Settings, name: str) -> bool:
    """A path stands for everything nested under it, too. The nearest declared kind counts."""
    paths = stems(name)
    declared = [settings.columns[path] for path in paths if path in settings.columns]
    unlisted = bool(settings.features) and not _any_in(paths, settings.features)
    return unlisted or _any_in(paths, settings.ignore) or declared[-1:] == ["ignored"]


def stems(name: str) -> list[str]:
    """List the paths that a field is under, and its own.

    >>> stems("user.tags.0")
    ['user', 'user.tags', 'user.tags.0']
    """
    return list(accumulate(name.split("."), "{}.{}".format))


def _any_in(paths: list[str], listed: Collection[str]) -> bool:
    return any(path in listed for path in paths)


def _add(x: Features, name: str, kind: Kind | None, value: Any) -> None:
    if kind == "text":
        x.texts[name] = str(value)
    elif kind == "number" and (number := values.to_number(value)) is not None:
        x.numbers[name] = number
    elif kind == "time" and (parts := values.time_features(value)):
        for part, number in parts.items():
            x.numbers.setdefault(f"{name}.{part}", number)  # A real column of that name wins.
    elif kind in FEATURE_KINDS and not values.means_missing(value):
        expected = "an ISO 8601 time" if kind == "time" else f"a number within ±{MAX_MAGNITUDE}"
        raise EventError(f"column {name!r} has {reprlib.repr(value)}, which is not {expected}")
