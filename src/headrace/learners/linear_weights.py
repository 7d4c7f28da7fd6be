"""The weights of a linear model, each with how sure the model is of it."""

from typing import Any

import numpy as np

from headrace.learners.linear_inputs import Inputs


class NamedWeights:
    def __init__(self, prior: float) -> None:
        self.prior = prior
        self.mean = np.zeros(1)
        self.covariance = np.full((1, 1), prior)

    def grow(self, size: int) -> None:
        known = len(self.mean)
        if size > known:
            covariance = np.eye(size) * self.prior
            covariance[:known, :known] = self.covariance
            self.mean, self.covariance = np.pad(self.mean, (0, size - known)), covariance


class Weights:
    def __init__(self, bits: int, prior: float) -> None:
        self.prior = prior
        self.named: list[NamedWeights] = []
        self.mean = np.zeros(2**bits, np.float32)
        self.evidence = np.zeros(2**bits, np.float32)

    def add_output(self) -> None:
        self.named.append(NamedWeights(self.prior))

    def score(self, inputs: Inputs, output: int) -> float:
        mean = self.named[output].mean
        score = (mean * inputs.named[: len(mean)]).sum()
        if len(inputs.slots):
            score += (self.mean[inputs.slots ^ output] * inputs.values).sum()
        return float(score)

    def update(
        self, inputs: Inputs, output: int, error: float, curvature: float, drift: float
    ) -> None:
        named = self.named[output]
        named.grow(len(inputs.named))
        named.covariance *= 1 - drift
        named.covariance.ravel()[:: len(named.mean) + 1] += drift * self.prior
        gain = np.einsum("ij,j", named.covariance, inputs.named)
        slots = inputs.slots ^ output
        hashed_gain = inputs.values / (1 + self.evidence[slots])
        variance = float((gain * inputs.named).sum() + (hashed_gain * inputs.values).sum())
        damping = 1 / (1 + curvature * variance)
        named.mean += gain * (error * damping)
        named.covariance -= np.outer(gain, gain) * (curvature * damping)
        self.mean[slots] += hashed_gain * (error * damping)
        self.evidence[slots] += inputs.values**2 * (curvature * damping)

    def dump(self) -> dict[str, Any]:
        used = np.flatnonzero((self.mean != 0) | (self.evidence != 0))
        return {
            "named": [[n.mean.tolist(), n.covariance.tolist()] for n in self.named],
            "slots": used.astype("<u4").tobytes(),
            "mean": self.mean[used].astype("<f4").tobytes(),
            "evidence": self.evidence[used].astype("<f4").tobytes(),
        }

    def load(self, state: dict[str, Any]) -> None:
        for mean, covariance in state["named"]:
            self.add_output()
            self.named[-1].mean, self.named[-1].covariance = np.array(mean), np.array(covariance)
        used = np.frombuffer(state["slots"], "<u4")
        self.mean[used] = np.frombuffer(state["mean"], "<f4")
        self.evidence[used] = np.frombuffer(state["evidence"], "<f4")
