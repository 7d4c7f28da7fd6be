"""The encoder of the tree models: scaled numbers, one-hot categories and target encoding."""

from collections.abc import Set
from math import inf, nan

from msgspec import Struct, field

from headrace.learners.model import Features, without
from headrace.learners.preprocessing.frozen_scaling import ROUNDER, FrozenScaler
from headrace.learners.preprocessing.scaling import Scaler
from headrace.learners.text.terms import RARE, mask_key

Row = list[float]

MAX_INPUTS = 10_000
MAX_INDICATORS = 24
"""A category column's first values, up to this many, get an input each."""
MAX_OUTCOMES = 2_000
"""A category column remembers the outcomes of this many of its most recently seen values."""

_WARM_UP = 30  # A column's scaler is frozen after this many values.
_SAMPLE_AFTER = 200  # After this many, its range is updated only by outliers and by a sample,
_SAMPLE_EVERY = 17  # taken at an interval that no calendar shares.
_OUTCOME_MEMORY = 100
_TOLERATED_GAPS = 32


class NumberInput(Struct, gc=False):
    index: int
    scaler: FrozenScaler[Scaler] = field(default_factory=lambda: FrozenScaler(Scaler()))
    seen: int = 0
    low: float = inf
    high: float = -inf
    """Values in this range need no clipping and no update. It is empty while the column is new."""

    def update(self, value: float) -> None:
        self.seen += 1
        self.scaler.running.update(value)
        if self.seen <= _WARM_UP or self.scaler.is_stale():
            self.scaler.freeze()
        if self.seen >= _SAMPLE_AFTER:
            self.low, self.high = self.scaler.running.bounds()


class CategoryInput(Struct, gc=False):
    """A target encoding (the value's mean outcome) at `index`, and some one-hot inputs."""

    index: int
    indicators: dict[str, int] = {}
    outcomes: dict[str, tuple[int, float]] = {}
    """Count and mean by value, least recently seen first."""
    seen: int = 0
    mean: float = 0.0

    def update(self, value: str, outcome: float) -> None:
        self.seen += 1
        self.mean += (outcome - self.mean) / self.seen
        # Smooth towards the column's mean, which counts as one example.
        count, mean = self.outcomes.pop(value, (1, self.mean))
        count = min(count + 1, _OUTCOME_MEMORY)
        self.outcomes[value] = count, mean + (outcome - mean) / count
        if len(self.outcomes) > MAX_OUTCOMES:
            del self.outcomes[next(iter(self.outcomes))]


class TreeEncoder(Struct):
    """Gives each input a fixed index and scale, because splits refer to both.

    `LinearEncoder` cannot serve: its z-scores move, and it hashes all but a few inputs.
    """

    numbers: dict[str, NumberInput] = {}
    categories: dict[str, CategoryInput] = {}
    width: int = 0
    events: int = 0
    free: list[int] = []
    """Inputs of retired columns. They read as missing until new columns take them."""

    @property
    def used(self) -> int:
        return self.width - len(self.free)

    def encode(self, x: Features, missing: float) -> Row:
        """Give a row, never empty, with numbers on their frozen scales."""
        row, columns = self._encode_categories(x, missing), self.numbers
        for name, value in x.numbers.items():
            if (column := columns.get(name)) is None:
                continue
            scaler = column.scaler
            if column.low <= value <= column.high:
                # `transform`, inlined: this loop is most of a forest's overhead.
                row[column.index] = (value - scaler.origin) / (scaler.unit or 1) + ROUNDER - ROUNDER
            else:
                row[column.index] = scaler.transform(value)
        return row

    def encode_unscaled(self, x: Features) -> Row:
        """Leave numbers as they are, for exact splits, which depend only on their order."""
        row = self._encode_categories(x, nan)
        for name, value in x.numbers.items():
            if column := self.numbers.get(name):
                row[column.index] = value
        return self.drop_redundant(row, nan)

    def drop_redundant(self, row: Row, missing: float) -> Row:
        """Blank the target encoding of a fully one-hot column: it only adds obscure splits."""
        for category in self.categories.values():
            if len(category.outcomes) <= len(category.indicators):
                row[category.index] = missing
        return row

    def standardise(self, x: Features, row: Row) -> Row:
        """Replace the numbers in a row by z-scores, which follow the columns as they move."""
        scores = row.copy()
        for name, value in x.numbers.items():
            if column := self.numbers.get(name):
                scores[column.index] = column.scaler.running.scale(value)
        return scores

    def update(self, x: Features) -> bool:
        """Learn an event's columns and values. Tell whether it should be encoded again."""
        self.events += 1
        used, has_outlier, sampled = self.used, False, self.events % _SAMPLE_EVERY == 0
        for name, value in x.numbers.items():
            if (column := self.numbers.get(name)) is None:
                if self.used >= MAX_INPUTS:
                    continue
                column = self.numbers[name] = NumberInput(self._new_input())
            if not column.low <= value <= column.high:
                has_outlier = True
                column.update(value)
            elif sampled:
                column.update(value)
        for name, word in x.categories.items():
            if self.used < MAX_INPUTS and name not in self.categories:
                self.categories[name] = CategoryInput(self._new_input())
            if self.used < MAX_INPUTS:
                indicators = self.categories[name].indicators
                if word not in indicators and len(indicators) < MAX_INDICATORS:
                    indicators[word] = self._new_input()
        return has_outlier or self.used != used

    def update_outcomes(self, x: Features, outcome: float) -> None:
        """Update the target encodings. Encode the event first, or its row leaks its target."""
        for name, word in x.categories.items():
            if category := self.categories.get(name):
                category.update(word, outcome)

    def forget_text(self, x: Features) -> None:
        """Mask an example's rare category values. Their inputs stay, as trees may test them."""
        for name, word in x.categories.items():
            category = self.categories.get(name)
            if category and category.outcomes.get(word, (1, 0.0))[0] - 1 <= RARE:
                category.indicators = mask_key(category.indicators, word)
                category.outcomes = mask_key(category.outcomes, word)

    def retire(self, names: Set[str]) -> None:
        self.free += [number.index for name, number in self.numbers.items() if name in names]
        for name, category in self.categories.items():
            if name in names:
                self.free += category.index, *category.indicators.values()
        self.numbers = without(self.numbers, names)
        self.categories = without(self.categories, names)

    def is_mostly_free(self) -> bool:
        """Tell whether compacting is worth discarding trees that cannot be renumbered."""
        return len(self.free) > max(self.used, _TOLERATED_GAPS)

    def compact(self) -> dict[int, int]:
        """Remove the free inputs. Give the new index of each input that stays, in order."""
        staying = sorted(set(range(self.width)) - set(self.free))
        indices = {old: new for new, old in enumerate(staying)}
        for number in self.numbers.values():
            number.index = indices[number.index]
        for category in self.categories.values():
            category.index = indices[category.index]
            category.indicators = {word: indices[at] for word, at in category.indicators.items()}
        self.width, self.free = len(indices), []
        return indices

    def _encode_categories(self, x: Features, missing: float) -> Row:
        row = [missing] * (self.width or 1)
        for name, word in x.categories.items():
            if category := self.categories.get(name):
                known = category.outcomes.get(word)
                row[category.index] = known[1] if known else category.mean
                for index in category.indicators.values():
                    row[index] = 0.0
                if word in category.indicators:
                    row[category.indicators[word]] = 1.0
        return row

    def _new_input(self) -> int:
        if self.free:
            return self.free.pop()
        self.width += 1
        return self.width - 1
