"""The forest's parameters."""

from typing import Annotated

from msgspec import Meta, Struct


class Parameters(Struct, frozen=True):
    n_models: Annotated[int, Meta(ge=1, le=500)] = 10
    max_features: Annotated[float, Meta(gt=0, le=1)] = 0.6
    max_depth: Annotated[int, Meta(ge=1, le=100)] = 30
    memory_mb: Annotated[float, Meta(ge=0.1, le=4_096)] = 32.0
