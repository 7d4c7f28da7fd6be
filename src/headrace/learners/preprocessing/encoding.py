"""Events of any shape to rows of numbers for trees. An input keeps its place until retired."""

from collections.abc import Set
from math import inf

from msgspec import Struct, field

from headrace.learners.model import Features, without
from headrace.learners.naive_bayes.terms import RARE, mask_key, short_values
from headrace.learners.preprocessing.frozen_scaling import ROUNDER, FrozenScaler

Row = list[float]

MAX_INPUTS = 10_000
MAX_INDICATORS = 24
"""A category column's first values, up to this many, get an input each."""
MAX_OUTCOMES = 2_000
"""A category column remembers the outcomes of this many of its most recently seen values."""

_SETTLING = 30  # A gauge follows this many first values, then stays put.
_WATCHED = 200  # After this many values a column's range is kept up by a sample,
_SAMPLE_EVERY = 17  # at an interval that no calendar shares.
_OUTCOME_MEMORY = 100
_TOLERATED_GAPS = 32


class NumberInput(Struct, gc=False):
    index: int
    gauge: FrozenScaler = field(default_factory=FrozenScaler)
    seen: int = 0
    low: float = inf
    high: float = -inf
    """Values in this range take the fast path. It is empty while the column is new."""

    def observe(self, value: float) -> None:
        self.seen += 1
        self.gauge.scaler.update(value)
        if self.seen <= _SETTLING or not self.gauge.fits():
            self.gauge.calibrate()
        if self.seen >= _WATCHED:
            self.low, self.high = self.gauge.scaler.bounds()


class CategoryInput(Struct, gc=False):
    """One input for the mean outcome of the value, which serves any number of values."""

    index: int
    indicators: dict[str, int] = {}
    outcomes: dict[str, tuple[int, float]] = {}
    """Count and mean by value, least recently seen first."""
    seen: int = 0
    mean: float = 0.0

    def expected(self, value: str) -> float:
        known = self.outcomes.get(value)
        return self.mean if known is None else known[1]

    def observe(self, value: str, outcome: float) -> None:
        self.seen += 1
        self.mean += (outcome - self.mean) / self.seen
        # The column's mean counts as a first example, so one sighting is not taken as the rule.
        count, mean = self.outcomes.pop(value, (1, self.mean))
        count = min(count + 1, _OUTCOME_MEMORY)
        self.outcomes[value] = count, mean + (outcome - mean) / count
        if len(self.outcomes) > MAX_OUTCOMES:
            del self.outcomes[next(iter(self.outcomes))]


class Encoder(Struct):
    numbers: dict[str, NumberInput] = {}
    categories: dict[str, CategoryInput] = {}
    width: int = 0
    events: int = 0
    free: list[int] = []
    """Inputs of retired columns. They read as missing until new columns take them."""

    @property
    def used(self) -> int:
        return self.width - len(self.free)

    def encode(self, x: Features, missing: float) -> tuple[Row, bool]:
        """Give the row, and whether every number was familiar. A row is never empty."""
        row = [missing] * (self.width or 1)
        familiar = True
        columns = self.numbers
        for name, value in x.numbers.items():
            column = columns.get(name)
            if column is None:
                familiar = False
            elif column.low <= value <= column.high:
                gauge = column.gauge  # `read`, unrolled: this loop is most of a forest's overhead.
                row[column.index] = (value - gauge.origin) / (gauge.unit or 1.0) + ROUNDER - ROUNDER
            else:
                familiar = False
                row[column.index] = column.gauge.read(value)
        for name, word in short_values(x).items():
            if category := self.categories.get(name):
                row[category.index] = category.expected(word)
                for index in category.indicators.values():
                    row[index] = 0.0
                if word in category.indicators:
                    row[category.indicators[word]] = 1.0
        return row, familiar

    def standardise(self, x: Features, row: Row) -> Row:
        """Replace the readings in a row by z-scores, which follow the columns as they move."""
        scores = row.copy()
        for name, value in x.numbers.items():
            if column := self.numbers.get(name):
                scores[column.index] = column.gauge.scaler.scale(value)
        return scores

    def admit(self, x: Features, familiar: bool) -> bool:
        """Take note of an event's columns and values. Tell whether its row may have changed."""
        self.events += 1
        used = self.used
        sampled = self.events % _SAMPLE_EVERY == 0
        if sampled or not familiar:
            for name, value in x.numbers.items():
                if name not in self.numbers and self.used < MAX_INPUTS:
                    self.numbers[name] = NumberInput(self._new_input())
                column = self.numbers.get(name)
                if column and (sampled or not column.low <= value <= column.high):
                    column.observe(value)
        for name, word in short_values(x).items():
            if self.used < MAX_INPUTS and name not in self.categories:
                self.categories[name] = CategoryInput(self._new_input())
            if self.used < MAX_INPUTS:
                indicators = self.categories[name].indicators
                if word not in indicators and len(indicators) < MAX_INDICATORS:
                    indicators[word] = self._new_input()
        return not familiar or self.used != used

    def credit(self, x: Features, outcome: float) -> None:
        """Record an outcome for the event's categories. Encode first, or the row gives it away."""
        for name, word in short_values(x).items():
            if category := self.categories.get(name):
                category.observe(word, outcome)

    def forget_text(self, x: Features) -> None:
        """Mask an example's rare category values. Their inputs stay, as trees may test them."""
        for name, word in short_values(x).items():
            category = self.categories.get(name)
            if category and category.outcomes.get(word, (1, 0.0))[0] - 1 <= RARE:
                category.indicators = mask_key(category.indicators, word)
                category.outcomes = mask_key(category.outcomes, word)

    def retire(self, names: Set[str]) -> None:
        for name, number in self.numbers.items():
            if name in names:
                self.free.append(number.index)
        for name, category in self.categories.items():
            if name in names:
                self.free += category.index, *category.indicators.values()
        self.numbers = without(self.numbers, names)
        self.categories = without(self.categories, names)

    def is_mostly_free(self) -> bool:
        """Tell whether closing the gaps is worth replanting trees that cannot be renumbered."""
        return len(self.free) > max(self.used, _TOLERATED_GAPS)

    def compact(self) -> dict[int, int]:
        """Close the gaps. Give the new place of each input that stays, in order."""
        staying = sorted(set(range(self.width)) - set(self.free))
        places = {old: new for new, old in enumerate(staying)}
        for number in self.numbers.values():
            number.index = places[number.index]
        for category in self.categories.values():
            category.index = places[category.index]
            category.indicators = {word: places[at] for word, at in category.indicators.items()}
        self.width, self.free = len(places), []
        return places

    def _new_input(self) -> int:
        if self.free:
            return self.free.pop()
        self.width += 1
        return self.width - 1
