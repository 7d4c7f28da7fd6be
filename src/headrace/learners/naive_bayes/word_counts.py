"""River's multinomial naive Bayes, with counts that are bounded and can be taken back."""

from collections.abc import Callable, Iterable, Mapping
from math import log, log1p

from river import naive_bayes

from headrace.learners.naive_bayes.terms import room

_TABULATED = 4_096


class WordCounts(naive_bayes.MultinomialNB):
    """For each term and class, the number of examples that held the term."""

    feature_counts: dict[str, dict[str, int]]  # type: ignore[assignment]

    def __init__(self, alpha: float, max_counts: int) -> None:
        naive_bayes.MultinomialNB.__init__(self, alpha)
        self.max_counts = max_counts
        self.feature_counts = {}
        self.size = 0  # The room of all pairs of a term and a class.
        self._weights = [log1p(count / alpha) for count in range(_TABULATED)]

    def add(self, terms: list[str], label: str) -> None:
        """Do what River's `learn_one` does, without building a Counter for each term."""
        self.class_counts[label] += 1
        self.class_totals[label] += len(terms)
        table = self.feature_counts
        for term in terms:
            counts = table.get(term)
            if counts is None:
                table[term] = {label: 1}
                self.size += room(term, label)
            elif label in counts:
                counts[label] += 1
            else:
                counts[label] = 1
                self.size += room(term, label)
        self._keep_bounded()

    def remove(self, terms: list[str], label: str) -> None:
        if label not in self.class_counts:
            return
        self.class_counts[label] -= 1
        for term in terms:
            if label in self.feature_counts.get(term, ()):
                self._subtract(term, label, 1)
        if not self.class_counts[label]:
            self._drop_class(label)

    def drop(self, terms: Iterable[str]) -> None:
        for term in terms:
            for label, count in list(self.feature_counts[term].items()):
                self._subtract(term, label, count)

    def absorb(self, classes: Mapping[str, int], terms: Mapping[str, Mapping[str, int]]) -> None:
        """Add counts that were made elsewhere."""
        self.class_counts.update(classes)
        for term, theirs in terms.items():
            ours = self.feature_counts.setdefault(term, {})
            for label, count in theirs.items():
                if label not in ours:
                    self.size += room(term, label)
                ours[label] = ours.get(label, 0) + count
                self.class_totals[label] += count
        self._keep_bounded()

    def log_likelihoods(self, terms: Iterable[str]) -> tuple[dict[str, float], int]:
        """Sum River's log `p_feature_given_class` over the known terms, and count those.

        Smoothing would hand an unknown term to whichever class has the fewest words.
        """
        alpha, totals = self.alpha, self.class_totals
        sums = dict.fromkeys(sorted(self.class_counts), 0.0)
        known = list(filter(None, map(self.feature_counts.get, terms)))
        weights = self._weights
        for counts in known:
            for label, count in counts.items():
                sums[label] += weights[count] if count < _TABULATED else log1p(count / alpha)
        if known:
            for label in sums:
                sums[label] -= len(known) * log(totals[label] / alpha + len(self.feature_counts))
        return sums, len(known)

    def evidence(self, terms: Iterable[str], label: str, other: str) -> dict[str, float]:
        """Give each known term's log likelihood ratio between two classes."""
        p: Callable[[str, str], float] = self.p_feature_given_class
        known = (term for term in terms if term in self.feature_counts)
        return {term: log(p(term, label) / p(term, other)) for term in known}

    def log_ratios(self) -> dict[str, dict[str, float]]:
        """Say for each class how much likelier its terms are in it than in the other classes."""
        totals, everything = self.class_totals, self.class_totals.total()
        ratios: dict[str, dict[str, float]] = {label: {} for label in sorted(self.class_counts)}
        for term, counts in self.feature_counts.items():
            seen = sum(counts.values())
            for label, count in counts.items():
                # Adding one, not alpha, keeps terms that were seen once from the top.
                inside = (count + 1) / (totals[label] + self.n_terms)
                outside = (seen - count + 1) / (everything - totals[label] + self.n_terms)
                ratios[label][term] = log(inside / outside)
        return ratios

    def _subtract(self, term: str, label: str, count: int) -> None:
        counts = self.feature_counts[term]
        counts[label] -= count
        self.class_totals[label] -= count
        if not counts[label]:
            del counts[label]
            self.size -= room(term, label)
        if not counts:
            del self.feature_counts[term]

    def _drop_class(self, label: str) -> None:
        if self.class_totals[label]:  # What was taken back is not quite what was added.
            for term, counts in list(self.feature_counts.items()):
                if label in counts:
                    self._subtract(term, label, counts[label])
        del self.class_counts[label], self.class_totals[label]

    def _keep_bounded(self) -> None:
        """When full, free a quarter of the room: the rarest terms go, and the oldest of equals."""
        if self.size <= self.max_counts:
            return
        table = self.feature_counts
        for term in sorted(table, key=lambda term: sum(table[term].values())):
            if self.size <= self.max_counts * 3 // 4:
                break
            self.drop([term])
