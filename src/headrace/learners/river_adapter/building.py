"""Building an estimator from `MODULE:NAME` and parameters, and checking that it suits the task."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from importlib import import_module
from typing import Any

from river import base, compose

from headrace.errors import ConfigError, suggest
from headrace.learners.model import Task
from headrace.learners.river_adapter import pickling, repeatability
from headrace.learners.river_adapter.trust import OBJECTS, TEXTCLUST, TRUSTED, how_to_allow

_TASKS: dict[type, Task] = {
    base.Classifier: "classification",
    base.Regressor: "regression",
    base.Clusterer: "unsupervised",
    base.AnomalyDetector: "unsupervised",
    base.AnomalyFilter: "unsupervised",
}


def build(name: str, task: Task, parameters: Mapping[str, Any], seed: int = 0) -> Any:
    """A class or function that takes a `seed`, and is given none, gets the stream's."""
    source = objects[name] if name in (objects := OBJECTS.get()) else _find(name)
    try:
        if isinstance(source, base.Estimator):
            estimator = source.clone(dict(parameters)) if parameters else deepcopy(source)
        else:
            seeded = {"seed": seed} if "seed" in inspect.signature(source).parameters else {}
            estimator = source(**seeded | deepcopy(dict(parameters)))
    except Exception as error:
        raise ConfigError(f"{name} cannot be made: {type(error).__name__}: {error}") from None
    last = last_step(estimator)
    own = next((own for kind, own in _TASKS.items() if isinstance(last, kind)), None)
    if own is None:
        raise ConfigError(
            f"{name} gives a {type(last).__name__}, which is no River classifier, "
            "regressor, clusterer or anomaly detector"
        )
    if own != task:
        if task == "unsupervised":
            raise ConfigError(f"{name} needs a target")
        if own == "unsupervised":
            raise ConfigError(f"{name} takes no target; leave it out, and ignore its column")
        raise ConfigError(f"{name} cannot do {task}, only {own}")
    if pickling.is_river(name.partition(":")[0]):
        pickling.dumps(estimator, lambda part: repeatability.supply_seed(part, seed))
    else:
        pickling.trust_parts(estimator)
    return estimator


def name_objects(models: Iterable[Any]) -> tuple[list[str], dict[str, Any]]:
    """Give each estimator among these models a name, after its last step."""
    names: list[str] = []
    objects = {}
    for model in [models] if isinstance(models, str | base.Estimator) else models:
        if isinstance(model, str):
            names.append(model)
            continue
        if not isinstance(model, base.Estimator):
            raise ConfigError(f"a model is a name or a River estimator, not {model!r}")
        name = f"object:{type(last_step(model)).__name__}"
        if earlier := sum(each.partition("-")[0] == name for each in names):
            name += f"-{earlier + 1}"
        objects[name] = deepcopy(model)
        names.append(name)
    return names, objects


def steps(estimator: Any) -> Iterator[Any]:
    if isinstance(estimator, compose.Pipeline) and estimator.steps:
        for step in estimator.steps.values():
            yield from steps(step)
    else:
        yield estimator


def last_step(estimator: Any) -> Any:
    return [*steps(estimator)][-1]


def _find(name: str) -> Any:
    """The name may come from stored settings, so check it before importing or calling it."""
    module, _, attribute = name.partition(":")
    if not all(map(str.isidentifier, [*module.split("."), attribute])):
        raise ConfigError(f"there is no model {name!r}; write MODULE:NAME, as in shop.models:churn")
    if not pickling.admits_classes(module):
        if module != TEXTCLUST and module.partition(".")[0] in ("river", "numpy"):
            raise ConfigError(f"there is no model {name!r}: {module} has no estimators")
        raise ConfigError(f"the model {name} needs code to be imported; {how_to_allow(module)}")
    try:
        members = vars(import_module(module))
    except Exception as error:
        raise ConfigError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None
    if attribute not in members:
        public = [each for each in members if not each.startswith("_")]
        raise ConfigError(f"there is no model {name!r}; {suggest(attribute, public)}")
    source = members[attribute]
    home = getattr(source, "__module__", None) or ""
    is_class = isinstance(source, type) and issubclass(source, base.Estimator)
    if isinstance(source, base.Estimator) or (is_class and pickling.admits_classes(home)):
        return source
    if TRUSTED.covers(module) and (name in TRUSTED.models or home in TRUSTED.modules):
        return source
    problem = f"{name} is no River estimator, nor a function defined in a module that you named"
    raise ConfigError(f"{problem}; {how_to_allow(home)}" if TRUSTED.covers(home) else problem)
