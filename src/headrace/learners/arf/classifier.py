"""River's adaptive random forest classifier, for events of any shape, scale and length."""

from collections.abc import Set
from math import fsum, nan
from operator import mul
from typing import Any, NamedTuple

from headrace import stored
from headrace.learners.arf.base import Forest, ForestParameters
from headrace.learners.arf.classifier_tree import ClassTree
from headrace.learners.model import Features, Proba
from headrace.learners.preprocessing.encoding import Encoder, Row
from headrace.learners.tree.outline import FOREST_DEPTH, Outliner
from headrace.learners.tree.targets import ClassTarget

_SHARPNESS = 4  # A tree's vote weighs its recent accuracy to this power.


class _Poll(NamedTuple):
    """What the trees said about an event, kept for the `learn` that usually follows."""

    x: Features
    row: Row
    familiar: bool
    votes: list[list[float]]


class ForestClassifier:
    Parameters = ForestParameters

    def __init__(self, parameters: ForestParameters, seed: int) -> None:
        self.parameters = parameters
        self.classes: dict[str, int] = {}
        self.encoder = Encoder()
        self.forest = Forest(parameters, seed, self._plant)
        self._last: _Poll | None = None

    def predict(self, x: Features) -> Proba | None:
        if not self.classes:
            return None
        self._last = poll = self._poll(x)
        # The challenger comes last, and without a weight its vote is dropped.
        weights = [(1 - member.error) ** _SHARPNESS for member in self.forest.members[:-1]]
        shares = [sum(map(mul, weights, votes)) for votes in zip(*poll.votes, strict=True)]
        total = fsum(shares)
        if not total > 0:  # Every tree has just been planted.
            return dict.fromkeys(self.classes, 1 / len(self.classes))
        return {label: shares[index] / total for label, index in self.classes.items()}

    def learn(self, x: Features, y: str) -> None:
        poll, self._last = self._last, None
        if y not in self.classes:
            self.classes[y] = len(self.classes)
            self._extend()
            poll = None
        if poll is None or poll.x is not x:
            poll = self._poll(x)
        row, index = poll.row, self.classes[y]
        if self.encoder.admit(x, poll.familiar):
            row, _ = self.encoder.encode(x, missing=nan)
            if len(row) > len(poll.row):
                self._extend()
        misses = [
            (own := votes[index]) < 0.5 and (own < max(votes) or not own) for votes in poll.votes
        ]
        self.forest.learn(row, index, misses)
        self.encoder.credit(x, index)

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self.encoder.retire(names)
        if self.encoder.is_mostly_free():
            self.encoder.compact()
            self.forest.replant()

    def forget_text(self, x: Features) -> None:
        self._last = None
        self.encoder.forget_text(x)

    def _poll(self, x: Features) -> _Poll:
        row, familiar = self.encoder.encode(x, missing=nan)
        return _Poll(x, row, familiar, [member.tree.predict(row) for member in self.forest.members])

    def _shape(self) -> tuple[int, int]:
        """Count inputs and classes, of which a compiled tree needs at least one and two."""
        return max(self.encoder.width, 1), max(len(self.classes), 2)

    def _plant(self) -> ClassTree:
        return ClassTree.plant(self.parameters, *self._shape(), self.forest.random.getrandbits(64))

    def _extend(self) -> None:
        if not self.forest.members:
            self.forest.replant()
        width, classes = self._shape()
        self.forest.replant_saplings(width)
        for tree in self.forest.trees():
            tree.extend(width, classes)

    def dump(self) -> stored.models.ForestClassifier:
        encoder = stored.convert(self.encoder, stored.statistics.Encoder)
        return stored.models.ForestClassifier(list(self.classes), encoder, self.forest.dump())

    def load(self, state: stored.models.ForestClassifier) -> None:
        self.classes = {label: index for index, label in enumerate(state.classes)}
        self.encoder = stored.convert(state.encoder, Encoder)
        self.forest.load(state.forest, ClassTree.restore)

    def describe(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"classes": list(self.classes), "inputs": self.encoder.used}
        if self.forest.members:
            root = self.forest.best_tree().as_nodes(self.parameters.lambda_value)
            outliner = Outliner(self.encoder, ClassTarget(self.classes), readings=True)
            summary["tree"] = outliner.outline(root, FOREST_DEPTH)
        return summary | self.forest.describe()
