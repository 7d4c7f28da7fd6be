"""A confusion matrix of a size that can be drawn."""

from collections import Counter
from heapq import nlargest

from headrace.explain.figures.types import MAX_CLASSES, Matrix

_MAX_MISTAKES = 5

Confusion = dict[str, dict[str, int]]


def by_frequency(confusion: Confusion) -> list[str]:
    events: Counter[str] = Counter()
    for truth, row in confusion.items():
        events[truth] += sum(row.values())
        events.update(dict.fromkeys(row, 0))
    return [name for name, _ in events.most_common()]


def matrix(confusion: Confusion) -> Matrix:
    """The commonest classes have a row and a column each. The rest share the last."""
    classes = by_frequency(confusion)
    shown = sorted(classes[:MAX_CLASSES])
    places = {name: place for place, name in enumerate(shown)}
    size = min(len(classes), MAX_CLASSES + 1)
    counts = [[0] * size for _ in range(size)]
    cells = [(truth, guess, n) for truth, row in confusion.items() for guess, n in row.items()]
    for truth, guess, count in cells:
        counts[places.get(truth, -1)][places.get(guess, -1)] += count
    mistakes = [cell for cell in cells if cell[0] != cell[1]]
    commonest = nlargest(_MAX_MISTAKES, mistakes, key=lambda cell: cell[2])
    return Matrix(shown, len(classes) - len(shown), counts, commonest)
