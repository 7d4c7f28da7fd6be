"""How many examples of each class had each term of a column, and so how many lacked it."""

from collections import Counter
from collections.abc import Set
from math import fsum, log
from typing import Self

from headrace.learners.naive_bayes.category_counts import CategoryCounts

_ANY = ""


class PresenceCounts:
    """Every known term that an event lacks is evidence, but a vocabulary is too long to walk.

    Terms with the same count weigh the same, so it is enough to know how many have each count.
    """

    def __init__(self, terms: CategoryCounts, examples: CategoryCounts) -> None:
        self.terms = terms
        self.examples = examples
        """Those that had the column at all."""
        self._spectra: dict[str, dict[str, Counter[int]]] = {}

    def add(self, name: str, terms: list[str], label: str) -> None:
        self.examples.add(name, _ANY, label, 1)
        for term in terms:
            size = self.terms.size
            self.terms.add(name, term, label, 1)
            if self.terms.size < size:  # Rare terms were forgotten.
                self._spectra.clear()
            elif name in self._spectra:
                count = self.terms.columns[name].values[term][label]
                _raise_to(count, self._spectra[name], label)

    def remove(self, name: str, terms: list[str], label: str) -> None:
        self.examples.remove(name, _ANY, label, 1)
        for term in terms:
            self.terms.remove(name, term, label, 1)
        self._spectra.pop(name, None)

    def drop_rare(self, name: str, terms: list[str]) -> None:
        for term in terms:
            self.terms.drop_if_rare(name, term)
        self._spectra.pop(name, None)

    def retire(self, names: Set[str]) -> None:
        self.terms.retire(names)
        self.examples.retire(names)
        self._spectra.clear()

    def merge(self, other: Self) -> None:
        self.terms.merge(other.terms)
        self.examples.merge(other.examples)
        self._spectra.clear()

    def totals(self, name: str) -> dict[str, int]:
        column = self.examples.columns.get(name)
        return column.totals if column else {}

    def log_none(self, name: str, label: str, alpha: float) -> float:
        """Give the log likelihood that an example lacks every term of a known column."""
        total, spectrum = self.totals(name).get(label, 0), self._spectrum(name, label)
        unseen = len(self.terms.columns[name].values) - spectrum.total()
        return fsum(
            terms * log_share(total - count, total, alpha)
            for count, terms in [(0, unseen), *spectrum.items()]
        )

    def _spectrum(self, name: str, label: str) -> Counter[int]:
        if name not in self._spectra:
            spectra = self._spectra[name] = {}
            for counts in self.terms.columns[name].values.values():
                for owner, count in counts.items():
                    _of(spectra, owner)[count] += 1
        return self._spectra[name].get(label) or Counter()


def log_share(count: int, total: int, alpha: float) -> float:
    """Give River's `p_feature_given_class`, as a logarithm."""
    return log((min(max(count, 0), total) + alpha) / (total + 2 * alpha))


def _of(spectra: dict[str, Counter[int]], label: str) -> Counter[int]:
    return spectra.get(label) or spectra.setdefault(label, Counter())


def _raise_to(count: int, spectra: dict[str, Counter[int]], label: str) -> None:
    spectrum = _of(spectra, label)
    spectrum[count] += 1
    if count > 1:
        spectrum[count - 1] -= 1
        if not spectrum[count - 1]:
            del spectrum[count - 1]
