"""Decide how a source writes numbers and dates, and stop where it can be read in two ways."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from headrace.errors import SourceError
from headrace.features.schema import Kind
from headrace.producers.options import DateOrder, DecimalMark, ReadOptions
from headrace.producers.tables.kinds import Column
from headrace.producers.tables.numbers import NumberClues, NumberStyle
from headrace.producers.tables.records import Preview
from headrace.producers.tables.times import is_time_of_day, possible_orders


@dataclass
class Evidence:
    """What the columns of one source show."""

    columns: Mapping[str, Column]
    kinds: Mapping[str, Kind]

    @cached_property
    def numbers(self) -> dict[str, NumberClues]:
        return {name: NumberClues.gather(column.counts) for name, column in self._of("number")}

    @cached_property
    def orders(self) -> dict[str, list[DateOrder]]:
        return {name: possible_orders(column.counts) for name, column in self._of("time")}

    @cached_property
    def marks_seen(self) -> set[DecimalMark]:
        return {clues.decimal for clues in self.numbers.values() if clues.decimal}

    @cached_property
    def orders_seen(self) -> set[DateOrder]:
        return {orders[0] for orders in self.orders.values() if len(orders) == 1}

    def _of(self, kind: Kind) -> list[tuple[str, Column]]:
        return [(name, column) for name, column in self.columns.items() if self.kinds[name] == kind]


@dataclass
class Conventions:
    """A column's own cells decide first, then its neighbours, then the other sources."""

    source: str
    preview: Preview
    options: ReadOptions
    own: Evidence
    everywhere: list[Evidence]
    notes: list[str] = field(default_factory=list)

    def number_style(self, name: str) -> NumberStyle:
        clues = self.own.numbers[name]
        mark = self._decimal_mark(name, clues)
        if mark == "comma" and not self.options.decimal:
            self._note("numbers have a decimal comma (--decimal)")
        if clues.unit:
            self._note(f"{name!r} is read as a number of {clues.unit}")
        return NumberStyle(mark or "point", clues.unit, guessed=mark is None)

    def date_order(self, name: str) -> DateOrder | None:
        orders = self.own.orders[name]
        if not orders and any(map(is_time_of_day, self.own.columns[name].counts)):
            return None
        if self.options.dates or not orders:
            return self.options.dates
        seen = self.own.orders_seen or set().union(*(each.orders_seen for each in self.everywhere))
        if len(orders) > 1 and len(orders := [order for order in orders if order in seen]) != 1:
            raise SourceError(
                f"{self.source}: column {name!r} has dates such as "
                f"{next(iter(self.own.columns[name].counts))!r} that can be read in two ways; "
                "give --dates day-first or --dates month-first"
            )
        self._note(f"dates in {name!r} are {orders[0].replace('-', ' ')} (--dates)")
        return orders[0]

    def _decimal_mark(self, name: str, clues: NumberClues) -> DecimalMark | None:
        doubt_of_point = "." in (clues.doubtful or "")
        seen = self.own.marks_seen or set().union(*(each.marks_seen for each in self.everywhere))
        if self.preview.typed:
            # Stored numbers have a point, whatever mark the numbers stored as text have.
            if clues.decimal:
                return clues.decimal
            if doubt_of_point and "comma" not in self.own.marks_seen:
                return "point"
        if mark := self.options.decimal or clues.decimal:
            return mark
        if len(seen) == 1 and not self.preview.typed:
            return next(iter(seen))
        if clues.doubtful is None:
            return None
        if doubt_of_point and self.preview.likely_point:
            return "point"
        raise SourceError(
            f"{self.source}: column {name!r} has numbers such as {clues.doubtful!r} that can be "
            "read in two ways; give --decimal point or --decimal comma"
        )

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
