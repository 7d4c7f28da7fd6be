"""Bernoulli naive Bayes: a term is present or absent, and a number is above its median or not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from math import fsum, log
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace.learners.explanation import top_positive
from headrace.learners.model import Features
from headrace.learners.naive_bayes.base import CountedNB, Evidence, Keys
from headrace.learners.naive_bayes.counts import ColumnCounts
from headrace.learners.naive_bayes.number_counts import SortedColumn, number_key
from headrace.learners.text.terms import shorten
from headrace.learners.text.words import plain, words

Counts = Mapping[str, int]


class BernoulliNB(CountedNB):
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=0, le=1e6)] = 0.1
        """Added to every count. It is paid for each absent word, so River's 1 swamps text."""

    _TABLES = "terms", "examples"  # The second counts the examples that had each column at all.

    def describe(self) -> dict[str, Any]:
        ratios: dict[str, dict[str, float]] = {label: {} for label in sorted(self.classes)}
        for feature, counts, totals in self._binary_features():
            seen, everything = sum(counts.values()), sum(totals.values())
            for label, count in counts.items():
                if count and label in ratios:
                    # Adding one, not alpha, keeps terms that were seen once from the top.
                    total = totals.get(label, 0)
                    outside = _log_share(seen - count, everything - total, 1)
                    ratios[label][feature] = _log_share(count, total, 1) - outside
        telling = {label: top_positive(ratios[label]) for label in ratios}
        return super().describe() | {"telling": telling}

    def _binary_features(self) -> Iterator[tuple[str, Counts, Counts]]:
        for name, term, counts in self.tables["terms"].entries():
            yield name + term, counts, self.tables["examples"].column(name).totals
        for name, column in self.numbers.columns.items():
            if len(column.values) > 1:
                for end in min(column.values, key=float), max(column.values, key=float):
                    yield *_half(name, column, end), column.totals

    def _keys(self, x: Features) -> Keys:
        examples, table = self.tables["examples"], self.tables["terms"]
        for name, terms in _terms(x):
            yield examples, name, ""
            for term in terms:
                yield table, name, term

    def _evidence(self, x: Features, labels: list[str]) -> Evidence:
        for name, terms in _terms(x):
            if name in self.tables["terms"].columns:
                yield from self._presence(name, terms, labels, is_text=name in x.texts)
        for name, number in x.numbers.items():
            if len((column := self.numbers.column(name)).values) > 1:
                (feature, counts), totals = _half(name, column, number_key(number)), column.totals
                yield feature, [_log_share(counts[c], totals.get(c, 0), self.alpha) for c in labels]

    def _presence(self, name: str, terms: list[str], labels: list[str], is_text: bool) -> Evidence:
        column, alpha = self.tables["terms"].columns[name], self.alpha
        terms = [term for term in terms if term in column.values]
        if not terms and not is_text:
            return  # A category's new value says no more than a missing one.
        examples, spectrum = self.tables["examples"].column(name), column.indexed(_Spectrum)
        totals = [examples.totals.get(label, 0) for label in labels]
        absent = [spectrum.log_all_absent(c, examples.totals.get(c, 0), alpha) for c in labels]
        for term in terms:
            present, counts = [], column.values[term]
            for index, total in enumerate(totals):
                count = counts.get(labels[index], 0)
                present.append(_log_share(count, total, alpha))
                absent[index] -= _log_share(total - count, total, alpha)
            yield name + term, present
        yield f"{name} lacks other {'words' if is_text else 'values'}", absent


class _Spectrum:
    """A column's frequency spectrum: for each class, how many terms have each count.

    Every absent term is evidence, but a vocabulary is too long to walk for each event.
    """

    def __init__(self, column: ColumnCounts) -> None:
        self._terms = column.values
        self._classes = defaultdict[str, Counter[int]](Counter)
        for counts in column.values.values():
            for label, count in counts.items():
                self._classes[label][count] += 1

    def note(self, term: str, label: str, added: int) -> None:
        spectrum, count = self._classes[label], self._terms[term][label]
        spectrum[count] += 1
        if before := count - added:
            spectrum[before] -= 1
            if not spectrum[before]:
                del spectrum[before]

    def log_all_absent(self, label: str, examples: int, alpha: float) -> float:
        spectrum = self._classes[label]
        return fsum(
            terms * _log_share(examples - count, examples, alpha)
            for count, terms in [(0, len(self._terms) - spectrum.total()), *spectrum.items()]
        )


def _log_share(count: int, total: int, alpha: float) -> float:
    """Give River's `p_feature_given_class`, as a logarithm."""
    return log((min(max(count, 0), total) + alpha) / (total + 2 * alpha))


def _terms(x: Features) -> Iterator[tuple[str, list[str]]]:
    for name, value in x.categories.items():
        yield name, [shorten(f"={value}")]
    for name, text in x.texts.items():
        yield name, [f":{word}" for word in dict.fromkeys(words(plain(text)))]


def _half(name: str, column: ColumnCounts, value: str) -> tuple[str, Counts]:
    """Name the half of a column that holds this value, and count its classes."""
    median, lower = column.indexed(SortedColumn).median()
    if float(value) <= float(median):
        return f"{name}≤{median}", lower
    upper = Counter(column.totals)
    upper.subtract(lower)
    return f"{name}>{median}", upper
