"""A model's summary of its own parameters. Naive Bayes's counts are added up over the shards."""

from collections.abc import Sequence
from typing import Any

from headrace.learners import registry, variants
from headrace.learners.model import Counting
from headrace.stream.processor.model_set import ModelSet


def model_summary(model_sets: Sequence[ModelSet], name: str) -> dict[str, Any]:
    sets = [each for each in model_sets if name in each.entries]
    models = [each.with_pipeline(name) for each in sets]
    if len(models) == 1:
        return models[0].describe()
    if not isinstance(models[0], Counting):
        return {"shards": [model.describe() for model in models]}
    first = sets[0].entries[name]
    merged: Any = registry.create(
        variants.model_of(name), sets[0].task, first.parameters, first.seed
    )
    for model in models:
        merged.merge(model)
    return dict(merged.describe())
