"""What the linear classifier and the linear regressor share."""

from collections.abc import Set
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.linear.hashed_weights import HashedWeights
from headrace.learners.linear.inputs import Encoder, Inputs
from headrace.learners.linear.kalman import Output
from headrace.learners.model import Features

_WARM_UP = 256


class LinearParameters(Struct, frozen=True):
    hash_bits: Annotated[int, Meta(ge=10, le=26)] = 20
    """Texts and the columns of wide tables share 2**hash_bits weights, of 8 bytes each."""


class LinearModel:
    """An encoder, and any number of outputs over what it encodes."""

    def __init__(self, parameters: LinearParameters, min_noise: float) -> None:
        self.encoder = Encoder(parameters.hash_bits)
        self.hashed = HashedWeights(parameters.hash_bits)
        self.outputs: list[Output] = []
        self.examples = 0
        self._min_noise = min_noise

    def add_output(self) -> None:
        self.outputs.append(Output(self.hashed, len(self.outputs), self._min_noise))

    def reset_outputs(self, count: int) -> None:
        self.outputs.clear()
        for _ in range(count):
            self.add_output()

    def observe(self, x: Features, inputs: Inputs) -> Inputs:
        """Let the encoder see an example, and give the inputs to learn it from.

        These are the `inputs` that it was predicted from, unless the example may have changed
        the encoding much: when it brings a new input, or while scales are still settling.
        """
        self.examples += 1
        self.encoder.observe(x)
        has_grown = len(self.encoder.places) >= len(inputs.named)
        if has_grown or (x.numbers and self.examples <= _WARM_UP):
            return self.encoder.encode(x)
        return inputs

    def retire(self, names: Set[str]) -> None:
        staying = self.encoder.retire(names)
        for output in self.outputs:
            output.narrow(staying)
        self.hashed.retire(names)

    def forget_text(self, x: Features) -> None:
        self.hashed.drop_words(self.encoder.encode(x).texts)
        self.encoder.forget_text(x)

    def contributions(self, inputs: Inputs, output: int) -> dict[str, float]:
        """Split an output's score among the words and columns of an event."""
        named = self.outputs[output].named_weights(len(inputs.named)) * inputs.named
        hashed = self.outputs[output].hashed_weights(inputs) * inputs.values
        return self.encoder.by_name(inputs, named, hashed)

    def coefficients(self, output: int) -> dict[str, float]:
        """Give the weights of the named inputs: a number's is for one standard deviation."""
        weights = self.outputs[output].named_weights(len(self.encoder.places) + 1)
        return dict(zip(self.encoder.places, weights[1:].tolist(), strict=True))

    def dump(self) -> dict[str, Any]:
        return {
            "examples": self.examples,
            "encoder": self.encoder.dump(),
            "hashed": self.hashed.dump(),
            "outputs": [output.dump() for output in self.outputs],
        }

    def load(self, state: stored.models.Linear) -> None:
        self.examples = state.examples
        self.encoder.load(state.encoder)
        self.hashed.load(state.hashed)
        self.reset_outputs(len(state.outputs))
        for output, each in zip(self.outputs, state.outputs, strict=True):
            output.load(each)
