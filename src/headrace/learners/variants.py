"""Parameter grids: lists of values make one model, a variant, for each combination."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

from headrace.errors import ConfigError

MAX_VARIANTS = 64


def expand(model: str, parameters: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give the name and the parameters of each combination.

    >>> expand("tree", {"max_depth": [2, 4], "delta": 0.1})["tree[max_depth=4]"]
    {'max_depth': 4, 'delta': 0.1}
    >>> expand("tree", {})
    {'tree': {}}
    """
    lists = {key: value for key, value in parameters.items() if isinstance(value, list | tuple)}
    count = prod(map(len, lists.values()))
    if not 1 <= count <= MAX_VARIANTS:
        raise ConfigError(
            f"the lists of {model}'s {', '.join(lists)} make {count:,} variants; "
            f"1 to {MAX_VARIANTS} can race"
        )
    choices = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
    return {_name(model, choice): {**parameters, **choice} for choice in choices}


def model_of(variant: str) -> str:
    """Name the model that this is a variant of.

    >>> model_of("arf[n_models=5]"), model_of("arf")
    ('arf', 'arf')
    """
    return variant.partition("[")[0]


def _name(model: str, choice: Mapping[str, Any]) -> str:
    chosen = ",".join(f"{key}={str(value).lower()}" for key, value in choice.items())
    return f"{model}[{chosen}]" if chosen else model
