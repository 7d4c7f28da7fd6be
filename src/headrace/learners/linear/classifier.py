"""A linear classifier: a softmax, calibrated online, over one weighted sum for each class.

The sums are fitted to a squared hinge. In one pass over text that ranks better than the log loss,
and an example that is already clear costs no update.
"""

from collections.abc import Callable
from heapq import nlargest
from typing import Any

from headrace import stored
from headrace.learners.explanation import SHOWN, Reasons, runner_up, top_positive, top_weights
from headrace.learners.linear.base import LinearModel, LinearParameters
from headrace.learners.model import Features, Proba
from headrace.learners.stats.calibration import Calibrator

_MARGIN = 2.0
_MAX_RIVALS = 3


class LinearClassifier(LinearModel):
    min_noise = 0.1

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        super().__init__(parameters, seed)
        self._classes: list[str] = []
        self._calibrator = Calibrator(slope=2.0)

    def predict(self, x: Features) -> Proba | None:
        if not self._classes:
            return None
        proba = self._calibrator.proba(self._encode_and_score(x)[1])
        return dict(zip(self._classes, proba, strict=True))

    def learn(self, x: Features, y: str) -> None:
        if y not in self._classes:
            self._classes.append(y)
            self._add_output()
        truth, (_, scores) = self._classes.index(y), self._encode_and_score(x)
        self._calibrator.learn(scores, self._calibrator.proba(scores), truth)

        inputs, scores = self._update_encoder(x)
        errors = _errors(scores, truth)
        for output, error in errors.items():
            self.outputs[output].correct(inputs, error)
        if inputs.texts and any(errors.values()):
            self.hashed.remember_words(inputs.texts, len(self._classes))

    def explain(self, x: Features, label: str, limit: int) -> Reasons:
        """Give what each word or column adds to the log odds of `label` against its rival."""
        other = runner_up(self.predict(x), label)
        if other is None:
            return []
        inputs, _ = self._encode_and_score(x)

        def contributions(output: int) -> dict[str, float]:
            named = self.outputs[output].named_weights(len(inputs.named)) * inputs.named
            hashed = self.outputs[output].hashed_weights(inputs) * inputs.values
            return self.encoder.by_name(inputs, named, hashed)

        ours, theirs = self._of_class(label, contributions), self._of_class(other, contributions)
        return top_weights({name: ours[name] - theirs[name] for name in ours}, limit)

    def describe(self) -> dict[str, Any]:
        words = self.hashed.word_weights
        return {
            "coefficients": {
                label: dict(top_weights(self._of_class(label, self._coefficients), SHOWN))
                for label in self._classes
            },
            "telling": {
                label: top_positive(self._of_class(label, words)) for label in self._classes
            },
        }

    def dump(self) -> stored.models.LinearClassifier:
        calibrator = stored.convert(self._calibrator, stored.statistics.Calibrator)
        return stored.models.LinearClassifier(*self._dump(), list(self._classes), calibrator)

    def load(self, state: stored.models.LinearClassifier) -> None:
        super().load(state)
        self._classes = list(state.classes)
        self._calibrator = stored.convert(state.calibration, Calibrator)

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
