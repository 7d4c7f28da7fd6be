"""Settling a source's decimal marks and date orders, or stopping where they are ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from headrace.errors import SourceError
from headrace.features.inference import ColumnSample, infer_format
from headrace.features.schema import ColumnFormat, DateOrder, DecimalMark, Kind
from headrace.features.times import is_time_of_day
from headrace.producers.options import ReadOptions
from headrace.producers.tables.records import Preview


@dataclass
class SourceEvidence:
    """The decimal marks and date orders that the columns of one source show."""

    columns: Mapping[str, ColumnSample]
    kinds: Mapping[str, Kind]

    @cached_property
    def formats(self) -> dict[str, ColumnFormat]:
        return {name: infer_format(each, self.kinds[name]) for name, each in self.columns.items()}

    @cached_property
    def marks(self) -> set[DecimalMark]:
        return {each.decimal for each in self.formats.values() if each.decimal}

    @cached_property
    def orders(self) -> set[DateOrder]:
        return {each.dates for each in self.formats.values() if each.dates}


@dataclass
class Conventions:
    """A column's own cells decide first, then its neighbours, then the other sources."""

    source: str
    preview: Preview
    options: ReadOptions
    own: SourceEvidence
    everywhere: list[SourceEvidence]
    notes: dict[str, None] = field(default_factory=dict)

    def format(self, name: str) -> ColumnFormat:
        column, kind = self.own.columns[name], self.own.kinds[name]
        format = replace(self.own.formats[name], na=tuple(self.options.na))
        if kind == "time":
            return replace(format, dates=self._date_order(column))
        if kind != "number":
            return format
        mark = self._decimal_mark(column)
        if mark == "comma" and not self.options.decimal:
            self.notes["numbers have a decimal comma (--decimal)"] = None
        if format.unit:
            self.notes[f"{name!r} is read as a number of {format.unit}"] = None
        return replace(format, decimal=mark)

    def _date_order(self, column: ColumnSample) -> DateOrder | None:
        orders = column.date_orders
        if not orders and any(map(is_time_of_day, column.counts)):
            return None
        if self.options.dates or not orders:
            return self.options.dates
        seen = self.own.orders or set().union(*(each.orders for each in self.everywhere))
        if len(orders) > 1 and len(orders := [order for order in orders if order in seen]) != 1:
            raise SourceError(
                f"{self.source}: column {column.name!r} has dates such as "
                f"{next(iter(column.counts))!r} that can be read in two ways; "
                "give --dates day-first or --dates month-first"
            )
        self.notes[f"dates in {column.name!r} are {orders[0].replace('-', ' ')} (--dates)"] = None
        return orders[0]

    def _decimal_mark(self, column: ColumnSample) -> DecimalMark | None:
        shown, ambiguous = column.evidence.decimal, column.evidence.ambiguous
        has_point = "." in (ambiguous or "")
        seen = self.own.marks or set().union(*(each.marks for each in self.everywhere))
        # Stored numbers have a point, whatever mark the numbers stored as text have.
        if self.preview.typed and (shown or (has_point and "comma" not in self.own.marks)):
            return shown or "point"
        if mark := self.options.decimal or shown:
            return mark
        if len(seen) == 1 and not self.preview.typed:
            return next(iter(seen))
        if ambiguous is None:
            return None
        if has_point and self.preview.likely_point:
            return "point"
        raise SourceError(
            f"{self.source}: column {column.name!r} has numbers such as {ambiguous!r} that can be "
            "read in two ways; give --decimal point or --decimal comma"
        )
