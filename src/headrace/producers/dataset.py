"""From the sources that a user names to a schema and rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from headrace.errors import ConfigError
from headrace.features.schema import Schema
from headrace.producers.holdout import Split
from headrace.producers.mail.assemble import is_mail, open_mail
from headrace.producers.options import ReadOptions
from headrace.producers.shuffle import Shuffled
from headrace.producers.source import Dataset
from headrace.producers.tables.assemble import open_tables


def open_dataset(
    sources: Sequence[str],
    options: ReadOptions,
    *,
    known: Schema | None = None,
    unused: Callable[[str], bool] = lambda name: False,
    seed: int = 0,
    split: Split | None = None,
) -> Dataset:
    """Sample the sources and decide how to read them. "-" is standard input.

    `known` is the schema that the stream already has. It takes the place of inference, and the
    options override it. `unused` tells further columns to leave unread. `split` marks its share of
    the rows before they are shuffled.
    """
    if not sources:
        raise ConfigError("name a file to read, or - for standard input")
    if list(sources).count("-") > 1:
        raise ConfigError("standard input can be read only once; give - once")
    if is_mail(sources, options, known):
        dataset = replace(open_mail(sources, options, known), options=options)
    else:
        dataset = replace(open_tables(sources, options, known, unused), options=options)
    if split:
        marked = list(map(split.marking, dataset.sources))
        dataset = replace(dataset, sources=marked, split=(split.share, split.seed))
    return (
        replace(dataset, sources=[Shuffled(dataset.sources, seed)]) if options.shuffle else dataset
    )
