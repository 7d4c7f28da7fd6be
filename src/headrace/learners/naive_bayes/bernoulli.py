"""Naive Bayes on yes and no: a word is there or not, and a number is high or not."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace.learners.explanation import most_for
from headrace.learners.model import Features
from headrace.learners.naive_bayes.base import CountedNB, Evidence
from headrace.learners.naive_bayes.category_counts import CategoryCounts
from headrace.learners.naive_bayes.number_counts import OrderedColumn, spelled
from headrace.learners.naive_bayes.presence_counts import PresenceCounts, log_share
from headrace.learners.naive_bayes.terms import short
from headrace.learners.text.words import plain, words

Counts = Mapping[str, int]


class BernoulliNB(CountedNB):
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=0, le=1e6)] = 0.1
        """Added to every count. It is paid for each absent word, so River's 1 swamps text."""

    values: PresenceCounts

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters.alpha)
        self.values = PresenceCounts(CategoryCounts(), CategoryCounts())

    def describe(self) -> dict[str, Any]:
        ratios: dict[str, dict[str, float]] = {label: {} for label in sorted(self.classes)}
        for fact, counts, totals in self._facts():
            seen, everything = sum(counts.values()), sum(totals.values())
            for label, count in counts.items():
                if count and label in ratios:
                    # Adding one, not alpha, keeps terms that were seen once from the top.
                    total = totals.get(label, 0)
                    outside = log_share(seen - count, everything - total, 1)
                    ratios[label][fact] = log_share(count, total, 1) - outside
        telling = {label: most_for(ratios[label]) for label in ratios}
        return super().describe() | {"telling": telling}

    def forget_text(self, x: Features) -> None:
        for name, terms in _terms(x):
            self.values.drop_rare(name, terms)

    def _facts(self) -> Iterator[tuple[str, Counts, Counts]]:
        for name, column in self.values.terms.columns.items():
            totals = self.values.totals(name)
            yield from ((name + term, counts, totals) for term, counts in column.values.items())
        for name in self.numbers.counts.columns:
            if (ordered := self.numbers.ordered(name)) and len(ordered.values) > 1:
                for end in ordered.values[0], ordered.values[-1]:
                    yield *_half(name, ordered, end), ordered.column.totals

    def _evidence(self, x: Features, labels: list[str]) -> Evidence:
        for name, terms in _terms(x):
            if name in self.values.terms.columns:
                yield from self._presence(name, terms, labels, is_text=name in x.texts)
        for name, number in x.numbers.items():
            if (ordered := self.numbers.ordered(name)) and len(ordered.values) > 1:
                fact, counts = _half(name, ordered, spelled(number))
                totals = ordered.column.totals
                yield fact, [log_share(counts[c], totals.get(c, 0), self.alpha) for c in labels]

    def _presence(self, name: str, terms: list[str], labels: list[str], is_text: bool) -> Evidence:
        known, alpha = self.values.terms.columns[name].values, self.alpha
        terms = [term for term in terms if term in known]
        if not terms and not is_text:
            return  # A category's new value says no more than a missing one.
        totals = [self.values.totals(name).get(label, 0) for label in labels]
        absent = [self.values.log_none(name, label, alpha) for label in labels]
        for term in terms:
            present = []
            for index, total in enumerate(totals):
                count = known[term].get(labels[index], 0)
                present.append(log_share(count, total, alpha))
                absent[index] -= log_share(total - count, total, alpha)
            yield name + term, present
        yield f"{name} lacks other {'words' if is_text else 'values'}", absent

    def _add(self, x: Features, y: str) -> None:
        for name, terms in _terms(x):
            self.values.add(name, terms, y)

    def _remove(self, x: Features, y: str) -> None:
        for name, terms in _terms(x):
            self.values.remove(name, terms, y)

    def _tables(self) -> dict[str, CategoryCounts]:
        return {"terms": self.values.terms, "examples": self.values.examples}

    def _set_tables(self, tables: dict[str, CategoryCounts]) -> None:
        self.values = PresenceCounts(tables["terms"], tables["examples"])


def _terms(x: Features) -> Iterator[tuple[str, list[str]]]:
    for name, value in x.categories.items():
        yield name, [short(f"={value}")]
    for name, text in x.texts.items():
        yield name, [f":{word}" for word in dict.fromkeys(words(plain(text)))]


def _half(name: str, ordered: OrderedColumn, value: str) -> tuple[str, Counts]:
    """Name the half of a column that holds this value, and count its classes."""
    middle, lower = ordered.halves()
    if float(value) <= float(middle):
        return f"{name}≤{middle}", lower
    upper = Counter(ordered.column.totals)
    upper.subtract(lower)
    return f"{name}>{middle}", upper
