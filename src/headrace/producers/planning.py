"""The settings with which a data set is to be learned."""

from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins

from headrace.errors import ConfigError
from headrace.features.schema import FEATURE_KINDS
from headrace.learners import registry
from headrace.learners.river_adapter import trust
from headrace.producers.source import Dataset
from headrace.stream.settings import Settings
from headrace.strict import convert


def settings_for(
    dataset: Dataset,
    chosen: Mapping[str, Any],
    stored: Settings | None = None,
    label_delay: int = 0,
) -> Settings:
    """Lay the files' schema, and then what the user chose, over what the stream last ran with."""
    schema, base = dataset.schema, stored or Settings()
    table = to_builtins(base) | to_builtins(schema) | dict(chosen)
    models, targetless = table["models"], registry.models_for("unsupervised")
    may_need_none = any(name in targetless or trust.is_estimator(name) for name in models)
    if not (schema.target or table["task"] == "unsupervised" or may_need_none):
        raise ConfigError(
            f"say what to predict with --target, one of: {', '.join(schema.columns)}; "
            f"or, with no target, choose a --model from {', '.join(targetless)}"
        )
    if not FEATURE_KINDS & set(schema.columns.values()):
        raise ConfigError("no column is left to learn from; see --features and --kind")
    table["positive"] = table["positive"] or dataset.positive
    table["columns"] = base.columns | schema.columns
    table["max_pending"] = max(table["max_pending"], label_delay + 1)
    kept = {name: each for name, each in base.parameters.items() if not models or name in models}
    table["parameters"] = kept | {
        name: {**kept.get(name, {}), **given} if isinstance(given, Mapping) else given
        for name, given in chosen.get("parameters", {}).items()
    }
    settings = convert(table, Settings, where="options")
    settings.possible_tasks()
    return settings
