"""Open tables that share a schema."""

from collections.abc import Sequence
from dataclasses import dataclass

from headrace.errors import SourceError
from headrace.producers.options import ReadOptions
from headrace.producers.source import Dataset
from headrace.producers.tables import cells
from headrace.producers.tables.audit import audit
from headrace.producers.tables.conventions import Conventions, Evidence
from headrace.producers.tables.feed import Feed, open_feed
from headrace.producers.tables.formats import open_reader
from headrace.producers.tables.kinds import Column, holds_numbers
from headrace.producers.tables.names import respell
from headrace.producers.tables.plan import given_kinds, plan_schema
from headrace.producers.tables.records import Reader, check_width
from headrace.producers.tables.table import Table
from headrace.stream.schema import Kind, Schema, class_name


@dataclass(frozen=True)
class _Opened:
    feed: Feed
    reader: Reader
    spellings: dict[str, str]
    columns: dict[str, Column]


def open_tables(sources: Sequence[str], options: ReadOptions, known: Schema | None) -> Dataset:
    established = [*known.columns, *filter(None, [known.target])] if known else []
    opened: list[_Opened] = []
    for source in sources:
        opened.append(_open(source, options, established, known, alone=len(sources) == 1))
        established = list(dict.fromkeys([*established, *opened[-1].columns]))
    columns = _pool(opened)
    check_width(len(columns), ", ".join(sources))
    complete = all(each.reader.preview.complete for each in opened)
    schema = plan_schema(columns, options, known, complete)

    kinds = _kinds_to_read(schema, columns, options, known)
    evidence = [Evidence(each.columns, kinds) for each in opened]
    settled = {*given_kinds(options, list(columns)), schema.target if options.task else None}
    tables, notes, warnings = [], [], []
    for each, own in zip(opened, evidence, strict=True):
        name, preview = each.feed.name, each.reader.preview
        conventions = Conventions(name, preview, options, own, evidence)
        converters = {
            column: _converter(columns[column], kinds[column], schema, conventions)
            for column in each.columns
        }
        unsampled = None if options.features else cells.unsampled_converter(options.na)
        path = each.feed.path
        tables.append(
            Table(name, path, each.reader, each.spellings, converters, unsampled, settled)
        )
        prefix = f"{name}: " if opened[1:] else ""
        notes += [prefix + note for note in (*preview.notes, *conventions.notes)]
        warnings += _absences(each, schema, known)
    sample = [
        row.fields
        for table in tables
        for row in table.rows(table.reader.preview.sample, watch_kinds=False)
        if not row.problem
    ]
    if not known:
        warnings += audit(sample, schema, shuffled=options.shuffle)
    return Dataset(schema, tables, notes, warnings)


def _open(
    source: str, options: ReadOptions, established: list[str], known: Schema | None, alone: bool
) -> _Opened:
    feed = open_feed(source)
    reader = open_reader(feed, options, [*established, *filter(None, [options.target, options.id])])
    sample = reader.preview.sample
    if sample.records and all(record.problem for record in sample.records):
        first = sample.records[0]
        raise SourceError(f"{feed.name} has no readable row: line {first.line} {first.problem}")
    if not sample.names:
        raise SourceError(f"{feed.name} is empty")
    if not sample.records and alone and not known:
        raise SourceError(f"{feed.name} has no rows below its header")
    spellings = _without_target(sample.names, known) or respell(sample.names, established)
    na = set(map(class_name, options.na))
    columns = {}
    for title, column in sample.columns():
        run = list(map(str.strip, column))
        name = spellings.get(title, title)
        columns[name] = Column(
            name, [["" if class_name(c) in na else c for c in run] if na else run]
        )
    return _Opened(feed, reader, spellings, columns)


def _without_target(names: Sequence[str], known: Schema | None) -> dict[str, str]:
    """Renumber a headerless file's columns if the target is missing from among them."""
    if not known or not (known.target or "").isdecimal() or len(names) != len(known.columns):
        return {}
    numbered = all(name == str(position) for position, name in enumerate(names, 1))
    if not numbered or not all(map(str.isdecimal, known.columns)):
        return {}
    return dict(zip(names, sorted(known.columns, key=int), strict=True))


def _pool(opened: list[_Opened]) -> dict[str, Column]:
    if len(opened) == 1:
        return opened[0].columns
    runs: dict[str, list[Sequence[str]]] = {}
    for each in opened:
        for name, column in each.columns.items():
            runs.setdefault(name, []).extend(column.runs)
    return {name: Column(name, its_runs) for name, its_runs in runs.items()}


def _kinds_to_read(
    schema: Schema, columns: dict[str, Column], options: ReadOptions, known: Schema | None
) -> dict[str, Kind]:
    """Add the target. Classes inferred from numbers are read as numbers, to see if that lasts."""
    if schema.target not in columns:
        return schema.columns
    inferred = not (options.task or known) and schema.target not in given_kinds(options, [*columns])
    target = columns[schema.target]
    numeric = schema.task == "regression" or (inferred and holds_numbers(target))
    return schema.columns | {schema.target: "number" if numeric else "category"}


def _converter(
    column: Column, kind: Kind, schema: Schema, conventions: Conventions
) -> cells.Converter | None:
    name, na = column.name, conventions.options.na
    match kind:
        case "number" if name == schema.target and schema.task == "classification":
            return cells.numbered_class_converter(conventions.number_style(name), na)
        case "number":
            return cells.number_converter(name, conventions.number_style(name), na)
        case "time":
            return cells.time_converter(name, conventions.date_order(name), na)
        case "category":
            return cells.category_converter(column.counts, na)
        case "text" | "id":
            return cells.text_converter(na)
        case "ignored":
            return None


def _absences(source: _Opened, schema: Schema, known: Schema | None) -> list[str]:
    """Warn of features that a source lacks, and refuse one that is plainly another table."""
    name = source.feed.name
    kinds = (known.columns if known else {}) | schema.columns
    features = [column for column, kind in kinds.items() if kind not in ("id", "ignored")]
    absent = [column for column in features if column not in source.columns]
    if not known and schema.target and schema.target not in source.columns:
        raise SourceError(f"{name} has no column {schema.target!r}, which is the target")
    if known and known.columns and not known.columns.keys() & source.columns.keys():
        expected = ", ".join(map(repr, list(known.columns)[:5]))
        raise SourceError(f"{name} has none of the stream's columns, such as {expected}")
    shown = ", ".join(map(repr, absent[:5])) + (", ..." if absent[5:] else "")
    return [f"{name} lacks {shown}: read as missing"] if absent else []
