"""Saying what was inferred about the files, before anything is learned from them."""

from headrace.cli.console import say
from headrace.producers.source import Dataset

_NAMES_SHOWN = 12


def describe_dataset(stream: str, dataset: Dataset) -> None:
    schema = dataset.schema
    say(f"{stream}: {schema.task} of {schema.target}" if schema.target else f"{stream}: no target")
    for kind in dict.fromkeys(schema.columns.values()):
        names = [name for name in schema.columns if schema.columns[name] == kind]
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        say(f"  {kind + ':':<10}{', '.join(names[:_NAMES_SHOWN])}{more}")
    for note in dataset.notes:
        say(f"  {note}")
    for warning in dataset.warnings:
        say(f"Warning: {warning}")
