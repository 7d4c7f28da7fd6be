"""Linear regression, fitted by a Kalman filter."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from headrace.learners.linear_inputs import Encoder
from headrace.learners.linear_weights import Weights
from headrace.learners.model import Features
from headrace.learners.scaling import Scaler


class LinearRegressor:
    class Parameters(Struct, frozen=True):
        hash_bits: Annotated[int, Meta(ge=10, le=26)] = 20

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.encoder = Encoder(parameters.hash_bits, 1.0)
        self.weights = Weights(parameters.hash_bits, 0.1)
        self.target = Scaler()

    def predict(self, x: Features) -> float | None:
        if not self.weights.named:
            return None
        return self.target.unscale(self.weights.score(self.encoder.encode(x), 0))

    def learn(self, x: Features, y: float) -> None:
        if not self.weights.named:
            self.weights.add_output()
        self.encoder.observe(x)
        self.target.update(y)
        inputs = self.encoder.encode(x)
        error = self.target.scale(y) - self.weights.score(inputs, 0)
        self.weights.update(inputs, 0, 3 * error, 3.0, 1e-5)

    def dump(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder.dump(),
            "weights": self.weights.dump(),
            "target": msgspec.to_builtins(self.target),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.encoder.load(state["encoder"])
        self.weights.load(state["weights"])
        self.target = msgspec.convert(state["target"], Scaler)

    def describe(self) -> dict[str, Any]:
        return {}
