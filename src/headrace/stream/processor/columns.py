"""A stream's columns: their kinds and formats, and turning an event's fields into features."""

import reprlib
from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

from headrace import stored
from headrace.errors import EventError
from headrace.features import categories
from headrace.features.decoding import MAX_NAME_LENGTH
from headrace.features.fields import field_number, field_time, field_word
from headrace.features.flat_reader import FlatReader
from headrace.features.schema import FEATURE_KINDS, MAX_COLUMNS, ColumnFormat, Kind, Schema
from headrace.features.values import PLAIN, digest, is_blank
from headrace.learners.model import MAX_MAGNITUDE, Features, without
from headrace.stream.processor.column_inference import Guess, OpenColumns
from headrace.stream.processor.declared import ignores, resolve_kinds
from headrace.stream.processor.records import AGAIN
from headrace.stream.settings import Settings

REVIEW_EVERY = 500
"""Events between two looks for inferred columns that have stopped coming."""
MAX_IDLE = 100
"""So few cost little, and a rare column that stays in the table keeps its kind."""
_MAIL_COLUMNS = ("id", "body", "headers", "links", "route", "sender", "subject")
_FORMATTED = ("number", "category", "time")


class MisfitError(EventError):
    def __init__(self, column: str, kind: Kind, value: Any) -> None:
        expected = "a date or time" if kind == "time" else f"a number within ±{MAX_MAGNITUDE}"
        super().__init__(f"column {column!r} has {reprlib.repr(value)}, which is not {expected}")
        self.column = column


class Update(Struct, gc=False):
    """What an event adds to the columns, if it turns out to be sound."""

    values: dict[str, Any] = {}
    guesses: dict[str, Guess] = {}
    casings: dict[int, int] = {}
    new_columns: int = 0


class Columns:
    """Settings come first, then what a replay inferred, then what the events show."""

    def __init__(self, settings: Settings) -> None:
        self.seen: dict[str, Kind] = {}
        self.formats: dict[str, ColumnFormat] = {}
        self.open = OpenColumns()
        self.casings: dict[int, int] = {}
        """The case in which each category value first came."""
        self.offered: set[str] = set()
        """What a replay inferred. Like what is declared, it is never retired."""
        self.idle: set[str] = set()
        """Inferred columns that no event has had since the last review."""
        self.whole_values: set[str] = set()
        """Digests of the long categories that models learned before values were capped."""
        self._settings = settings
        self._flat_reader: FlatReader | None = None
        self._refresh()

    def configure(self, settings: Settings) -> None:
        self.seen |= self.in_use()
        self._settings = settings
        self._refresh()
        self.open.close([name for name in self.open.values if ignores(settings, name)])

    def conflicts(self, settings: Settings) -> list[str]:
        """Describe how these settings would change the kind of a column in use."""
        wanted = resolve_kinds(self.seen, settings)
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

    def offer(self, schema: Schema) -> None:
        """Take a replay's kinds for the columns that no model has used, and add its formats."""
        if len(self.seen.keys() | schema.columns.keys()) > MAX_COLUMNS:
            raise EventError(f"the stream would have more than {MAX_COLUMNS:,} columns")
        self.seen |= schema.columns | self.in_use()
        self.offered |= schema.columns.keys()
        for name in schema.columns:
            new, old = (astuple(each.get(name, PLAIN)) for each in (schema.formats, self.formats))
            self.formats[name] = ColumnFormat(*(a or b for a, b in zip(new, old, strict=True)))
        self.open.close(schema.columns)
        self._refresh()

    def would_ignore(self, schema: Schema) -> set[str]:
        """Name the columns that would be ignored after `offer`."""
        kinds = resolve_kinds(self.seen | schema.columns | self.in_use(), self._settings)
        return {name for name, kind in kinds.items() if kind == "ignored"}

    def encode(
        self, fields: dict[str, Any], checked: dict[str, float] | None = None, infer: bool = True
    ) -> tuple[Features, Update | None]:
        """Check every field, and change nothing. `checked` has numbers that were read already."""
        x, update = Features(checked or {}, {}, {}), Update()
        numbers, plain, is_sorted = x.numbers, self._plain_numbers, True
        for name in sorted(fields):
            value = fields[name]
            # The commonest case, spelled out for speed.
            if name in plain and type(value) in (float, int) and abs(value) <= MAX_MAGNITUDE:
                numbers[name] = float(value)
            elif not is_blank(value):
                kind, format = self.kinds.get(name), self.formats.get(name)
                is_open = infer and (format is None or name in self.open.values)
                if is_open and (guess := self._guess(name, value, update)):
                    kind, format, _ = guess
                self._add(x, name, kind, format or PLAIN, value, update.casings)
                is_sorted = is_sorted and kind not in ("number", "time")
        if not is_sorted:
            x = Features(dict(sorted(numbers.items())), x.categories, x.texts)
        return x, update if update.values or update.guesses or update.casings else None

    def adopt(self, update: Update, id: str = "") -> set[str]:
        """Keep what `encode` found. Name the columns whose earlier values were misread."""
        changed = {
            name: guess
            for name, guess in update.guesses.items()
            if guess != (self.kinds.get(name), self.formats.get(name), False)
        }
        misread = {name for name, guess in changed.items() if self._was_misread(name, guess)}
        for name, value in update.values.items():
            self.open.add(name, value, id)
        for name, (kind, format, is_final) in changed.items():
            self.seen[name], self.formats[name] = kind, format
            if is_final:
                self.open.close([name])
        self.casings |= update.casings
        if changed:
            self._refresh()
        return misread

    def fits(self, name: str, value: Any) -> bool:
        try:
            self._add(
                Features({}, {}, {}),
                name,
                self.kinds.get(name),
                self.formats.get(name, PLAIN),
                value,
                {},
            )
        except MisfitError:
            return False
        return True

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
            self.seen, self.formats = without(self.seen, retired), without(self.formats, retired)
            self._refresh()
        self.open.close(self.open.values.keys() - self.kinds.keys())
        self.idle = self.in_use().keys() - kept
        return retired

    def flat_reader(self, target: str) -> FlatReader:
        self._flat_reader = self._flat_reader or FlatReader(self.kinds, self._plain_numbers, target)
        return self._flat_reader

    def dump(self) -> stored.state.Columns:
        return stored.state.Columns(
            seen=stored.convert(self.seen, dict[str, str]),
            formats=stored.convert(self.formats, dict[str, stored.state.ColumnFormat]),
            open=stored.convert(self.open, stored.state.OpenColumns),
            casings=self.casings,
            offered=sorted(self.offered),
            idle=sorted(self.idle),
            whole_values=sorted(self.whole_values),
        )

    @classmethod
    def load(cls, state: stored.state.Columns, settings: Settings) -> Self:
        columns = cls(settings)
        columns.seen = stored.convert(state.seen, dict[str, Kind])
        columns.formats = stored.convert(state.formats, dict[str, ColumnFormat])
        columns.open, columns.casings = stored.convert(state.open, OpenColumns), state.casings
        columns.offered, columns.idle = set(state.offered), set(state.idle)
        columns.whole_values = set(state.whole_values)
        columns._refresh()
        return columns

    def _guess(self, name: str, value: Any, update: Update) -> Guess | None:
        now, is_open = self.kinds.get(name), name in self.open.values
        if not (is_open or now in _FORMATTED or (not now and self._takes(name, update))):
            return None
        if name == "id" and not now:  # Whatever it holds, it names the event.
            update.guesses[name] = Guess("id", PLAIN, is_final=True)
            return None
        is_due = not now or self.open.is_due(name) or not self.fits(name, value)
        guess = (
            self.open.guess(name, value, now, self._settings.columns.get(name)) if is_due else None
        )
        if guess:
            update.guesses[name] = guess
        # Until a column has a kind, one marker such as None is enough to show that it went unread.
        if guess or now or not is_open:
            update.values[name] = value
        return guess

    def _was_misread(self, name: str, guess: Guess) -> bool:
        if not self.open.values.get(name):
            return False
        if (kind := self.kinds.get(name)) != guess.kind:
            return bool(kind) or guess.kind in ("category", "text")
        # A point or a unit that shows late changes no number that was read before it.
        is_neutral = kind == "number" and guess.format.decimal != "comma"
        return guess.format != self.formats[name] and not is_neutral

    def _takes(self, name: str, update: Update) -> bool:
        """Say whether a new column is wanted and has room, and count it if so."""
        if max(len(self.kinds), len(self.open.values)) + update.new_columns >= MAX_COLUMNS:
            return False
        if len(name) > MAX_NAME_LENGTH:
            raise EventError(f"a field's name is longer than {MAX_NAME_LENGTH:,} characters")
        is_wanted = name not in (self._settings.target, AGAIN) and not ignores(self._settings, name)
        update.new_columns += is_wanted
        return is_wanted

    def _add(
        self,
        x: Features,
        name: str,
        kind: Kind | None,
        format: ColumnFormat,
        value: Any,
        new_casings: dict[int, int],
    ) -> None:
        try:
            if kind == "number" and (number := field_number(format, value)) is not None:
                x.numbers[name] = number
            elif kind == "time":
                for part, number in field_time(format, value).items():
                    x.numbers.setdefault(f"{name}.{part}", number)  # A column of that name wins.
        except ValueError:
            raise MisfitError(name, kind or "number", value) from None
        if kind == "text" and (text := field_word(kind, format, value)):
            x.texts[name] = text
        elif kind == "category" and (word := field_word(kind, format, value)):
            if len(word) >= categories.MAX_LENGTH:
                word = word if digest(word) in self.whole_values else categories.capped(word)
            elif not format.verbatim:
                word = categories.respelled(name, word, self.casings, new_casings)
            x.categories[name] = word

    def _refresh(self) -> None:
        self.kinds = kinds = resolve_kinds(self.seen, self._settings)
        self.ignored = {name for name, kind in kinds.items() if kind == "ignored"}
        self._has_times = "time" in kinds.values()
        self._plain_numbers = {
            name
            for name, format in self.formats.items()
            if kinds.get(name) == "number" and not format.na and name not in self.open.values
        }
        self._flat_reader = None
