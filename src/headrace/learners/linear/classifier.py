"""A linear classifier: a softmax, calibrated online, over one weighted sum for each class.

The sums are fitted to a squared hinge. In one pass over text that ranks better than the log loss,
and an example that is already clear costs no update.
"""

from collections.abc import Callable, Set
from heapq import nlargest
from typing import Any

from msgspec import Struct

from headrace import stored
from headrace.learners.explanation import SHOWN, Reasons, most_for, rival, weightiest
from headrace.learners.linear.base import LinearModel, LinearParameters
from headrace.learners.linear.inputs import Inputs
from headrace.learners.model import Features, Proba
from headrace.learners.stats.calibration import Calibrator

_MARGIN = 2.0
_MAX_RIVALS = 3
_MIN_NOISE = 0.1


class _Answer(Struct, frozen=True):
    x: Features
    inputs: Inputs
    scores: list[float]
    proba: list[float]


class LinearClassifier:
    Parameters = LinearParameters

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        self._classes: list[str] = []
        self._model = LinearModel(parameters, _MIN_NOISE)
        self._calibrator = Calibrator(slope=2.0)
        self._last: _Answer | None = None

    def predict(self, x: Features) -> Proba | None:
        if not self._classes:
            return None
        return dict(zip(self._classes, self._answer(x).proba, strict=True))

    def learn(self, x: Features, y: str) -> None:
        if y not in self._classes:
            self._classes.append(y)
            self._model.add_output()
            self._last = None
        truth = self._classes.index(y)
        answer, self._last = self._answer(x), None
        self._calibrator.learn(answer.scores, answer.proba, truth)

        inputs = self._model.observe(x, answer.inputs)
        scores = answer.scores if inputs is answer.inputs else self._scores(inputs)
        errors = _errors(scores, truth)
        for output, error in errors.items():
            self._model.outputs[output].correct(inputs, error)
        if inputs.texts and any(errors.values()):
            self._model.hashed.note_words(inputs.texts, len(self._classes))

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self._model.retire(names)

    def forget_text(self, x: Features) -> None:
        self._last = None
        self._model.forget_text(x)

    def explain(self, x: Features, label: str, limit: int) -> Reasons:
        """Give what each word or column adds to the log odds of `label` against its rival."""
        other = rival(self.predict(x), label)
        if other is None:
            return []
        inputs = self._answer(x).inputs
        ours, theirs = (
            self._of_class(name, lambda output: self._model.contributions(inputs, output))
            for name in (label, other)
        )
        return weightiest({name: ours[name] - theirs[name] for name in ours}, limit)

    def describe(self) -> dict[str, Any]:
        coefficients, words = self._model.coefficients, self._model.hashed.word_weights
        return {
            "coefficients": {
                label: dict(weightiest(self._of_class(label, coefficients), SHOWN))
                for label in self._classes
            },
            "telling": {label: most_for(self._of_class(label, words)) for label in self._classes},
        }

    def dump(self) -> stored.models.LinearClassifier:
        own = {"classes": self._classes, "calibration": self._calibrator}
        return stored.convert(self._model.dump() | own, stored.models.LinearClassifier)

    def load(self, state: stored.models.LinearClassifier) -> None:
        self._last = None
        self._model.load(state)
        self._classes = list(state.classes)
        self._calibrator = stored.convert(state.calibration, Calibrator)

    def _answer(self, x: Features) -> _Answer:
        if self._last is None or self._last.x is not x:
            inputs = self._model.encoder.encode(x)
            scores = self._scores(inputs)
            self._last = _Answer(x, inputs, scores, self._calibrator.proba(scores))
        return self._last

    def _scores(self, inputs: Inputs) -> list[float]:
        """Score each class. Two classes need one output, since one mirrors the other."""
        if len(self._classes) == 2:
            score = self._model.outputs[0].score(inputs)
            return [score, -score]
        return [output.score(inputs) for output in self._model.outputs]

    def _of_class(self, label: str, read: Callable[[int], dict[str, float]]) -> dict[str, float]:
        """Read weights from a class's output, in units of log odds."""
        output, factor = self._classes.index(label), self._calibrator.slope
        if len(self._classes) == 2 and output == 1:
            output, factor = 0, -factor
        return {name: factor * weight for name, weight in read(output).items()}


def _errors(scores: list[float], truth: int) -> dict[int, float]:
    """Find the least change to the outputs that puts the truth a margin above its nearest rivals.

    >>> _errors([0.0, 1.0, -5.0], truth=0)
    {0: 1.5, 1: -1.5, 2: 0.0}
    """
    if len(scores) <= 2:
        sign = -1 if truth else 1
        return {0: sign * max(_MARGIN / 2 - scores[truth], 0.0)}
    others = (output for output in range(len(scores)) if output != truth)
    rivals = nlargest(_MAX_RIVALS, others, key=scores.__getitem__)
    # Rivals are pushed down to one level, by as much in all as the truth is pushed up.
    start = level = scores[truth] - _MARGIN
    for count, output in enumerate(rivals, 2):
        level += max(scores[output] - level, 0.0) / count
    return {truth: level - start} | {output: min(level - scores[output], 0.0) for output in rivals}
