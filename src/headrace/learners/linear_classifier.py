"""Logistic and softmax regression, fitted by a Kalman filter."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from headrace.learners.calibration import Calibrator, softmax
from headrace.learners.linear_inputs import Encoder, Inputs
from headrace.learners.linear_weights import Weights
from headrace.learners.model import Features, Proba


class LinearClassifier:
    class Parameters(Struct, frozen=True):
        hash_bits: Annotated[int, Meta(ge=10, le=26)] = 20

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.classes: list[str] = []
        self.encoder = Encoder(parameters.hash_bits, 10.0)
        self.weights = Weights(parameters.hash_bits, 1.0)
        self.calibrator = Calibrator()

    def predict(self, x: Features) -> Proba | None:
        if not self.classes:
            return None
        proba = self.calibrator.proba(self._scores(self.encoder.encode(x)))
        return dict(zip(self.classes, proba, strict=True))

    def learn(self, x: Features, y: str) -> None:
        if y not in self.classes:
            self.classes.append(y)
            self.weights.add_output()
        truth = self.classes.index(y)
        self.encoder.observe(x)
        inputs = self.encoder.encode(x)
        scores = self._scores(inputs)
        self.calibrator.learn(scores, self.calibrator.proba(scores), truth)
        for output, p in enumerate(softmax(scores)):
            error = (output == truth) - p
            if abs(error) > 0.01:
                self.weights.update(inputs, output, error, max(p * (1 - p), abs(error) / 4), 1e-5)

    def dump(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "encoder": self.encoder.dump(),
            "weights": self.weights.dump(),
            "calibration": msgspec.to_builtins(self.calibrator),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.classes = list(state["classes"])
        self.encoder.load(state["encoder"])
        self.weights.load(state["weights"])
        self.calibrator = msgspec.convert(state["calibration"], Calibrator)

    def describe(self) -> dict[str, Any]:
        return {"classes": list(self.classes)}

    def _scores(self, inputs: Inputs) -> list[float]:
        return [self.weights.score(inputs, output) for output in range(len(self.classes))]
