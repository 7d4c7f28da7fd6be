"""The base class of the linear classifier and the linear regressor."""

from collections.abc import Set
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.linear.encoding import LinearEncoder, LinearInputs
from headrace.learners.linear.hashed_weights import HashedWeights
from headrace.learners.linear.kalman import KalmanFilter
from headrace.learners.model import Features

_WARM_UP = 256  # For this many examples, each can move the scalers much.


class LinearParameters(Struct, frozen=True):
    hash_bits: Annotated[int, Meta(ge=10, le=26)] = 20
    """Texts and the columns of wide tables share 2**hash_bits weights, of 8 bytes each."""


class LinearModel:
    """An encoder, and any number of outputs, each a weighted sum of the encoded inputs."""

    Parameters = LinearParameters
    min_noise: ClassVar[float]

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        self.encoder = LinearEncoder(parameters.hash_bits)
        self.hashed = HashedWeights(parameters.hash_bits)
        self.outputs: list[KalmanFilter] = []
        self.examples = 0
        # The last event predicted, encoded, and its scores, for the `learn` that follows.
        self._last: tuple[Features, LinearInputs, list[float]] | None = None

    def retire(self, names: Set[str]) -> None:
        self._last = None
        staying = self.encoder.retire(names)
        for output in self.outputs:
            output.keep_inputs(staying)
        self.hashed.retire(names)

    def forget_text(self, x: Features) -> None:
        self._last = None
        self.hashed.drop_words(self.encoder.encode(x).texts)
        self.encoder.forget_text(x)

    def load(self, state: Any) -> None:
        self.examples, self.outputs = state.examples, []
        self.encoder.load(state.encoder)
        self.hashed.load(state.hashed)
        for output in state.outputs:
            self._add_output().load(output)

    def _dump(self) -> tuple[int, Any, Any, list[stored.models.KalmanFilter]]:
        outputs = [output.dump() for output in self.outputs]
        return self.examples, self.encoder.dump(), self.hashed.dump(), outputs

    def _add_output(self) -> KalmanFilter:
        self._last = None
        self.outputs.append(KalmanFilter(self.hashed, len(self.outputs), self.min_noise))
        return self.outputs[-1]

    def _scores(self, inputs: LinearInputs) -> list[float]:
        if len(self.outputs) > 2:
            return [output.score(inputs) for output in self.outputs]
        score = self.outputs[0].score(inputs)  # The second of two classes mirrors the first.
        return [score, -score][: len(self.outputs)]

    def _encode_and_score(self, x: Features) -> tuple[LinearInputs, list[float]]:
        if (last := self._last) is None or last[0] is not x:
            inputs = self.encoder.encode(x)
            self._last = last = x, inputs, self._scores(inputs)
        return last[1:]

    def _update_encoder(self, x: Features) -> tuple[LinearInputs, list[float]]:
        """Give the inputs and scores to learn from: the prediction's, unless they have moved."""
        (inputs, scores), self._last = self._encode_and_score(x), None
        self.examples += 1
        self.encoder.update(x)
        has_grown = len(self.encoder.named) >= len(inputs.named)
        if has_grown or (x.numbers and self.examples <= _WARM_UP):
            inputs = self.encoder.encode(x)
            scores = self._scores(inputs)
        return inputs, scores

    def _coefficients(self, output: int) -> dict[str, float]:
        """Give the weights of the named inputs: a number's is for one standard deviation."""
        weights = self.outputs[output].named_weights(len(self.encoder.named) + 1)
        return dict(zip(self.encoder.named, weights[1:].tolist(), strict=True))
