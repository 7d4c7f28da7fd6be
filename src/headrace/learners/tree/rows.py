"""An event as the row that a tree splits on."""

from math import nan

from headrace.learners.model import Features
from headrace.learners.preprocessing.encoding import Encoder, Row


def raw_row(encoder: Encoder, x: Features) -> Row:
    """Leave numbers as they came: exact cuts go by order, which no unit or outlier upsets."""
    row = _encoded(encoder, Features(categories=x.categories), missing=nan)
    for name, value in x.numbers.items():
        if column := encoder.numbers.get(name):
            row[column.index] = value
    return row


def scaled_row(encoder: Encoder, x: Features) -> dict[int, float]:
    """Read numbers on their gauges, as a Mondrian tree cuts inputs in proportion to their range."""
    return dict(enumerate(_encoded(encoder, x, missing=0.0)))


def _encoded(encoder: Encoder, x: Features, missing: float) -> Row:
    row, _ = encoder.encode(x, missing)
    for category in encoder.categories.values():
        # Beside an indicator for every value, the mean outcome only adds obscure splits.
        if len(category.outcomes) <= len(category.indicators):
            row[category.index] = missing
    return row
