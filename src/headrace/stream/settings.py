"""What a user can say about one stream."""

from typing import Annotated, Any, get_args

from msgspec import Meta, Struct

from headrace.errors import ConfigError, suggest
from headrace.features.schema import MAX_COLUMNS, Kind
from headrace.learners import registry, variants
from headrace.learners.model import TargetTask, Task
from headrace.learners.preprocessing.pipeline import MAX_COMPONENTS
from headrace.learners.river_adapter import trust

Positive = Annotated[int, Meta(ge=1)]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Settings(Struct, frozen=True, kw_only=True):
    """A `[streams.NAME]` table. docs/configuration.md explains each key."""

    target: Annotated[str, Meta(min_length=1)] | None = None
    task: Task | None = None
    id: str | None = None
    columns: dict[str, Kind] = {}
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    models: tuple[str, ...] = ()
    parameters: dict[str, dict[str, Any]] = {}
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    clip: Annotated[float, Meta(ge=1, le=1_000)] | None = None
    select: Annotated[int, Meta(ge=1, le=MAX_COLUMNS)] | None = None
    pca: Annotated[int, Meta(ge=1, le=MAX_COMPONENTS)] | None = None
    pca_scaled: bool = False

    positive: Annotated[str, Meta(pattern=r"\S")] | None = None
    false_positive_budget: Annotated[float, Meta(gt=0, lt=1)] = 0.002

    window: Annotated[int, Meta(ge=1, le=1_000_000)] = 1_000
    metrics_every: Positive = 1_000
    max_pending: Positive = 100_000
    max_remembered: Positive = 100_000

    topics: tuple[Topic, ...] = ()
    label_topics: tuple[Topic, ...] = ()
    shards: Annotated[int, Meta(ge=1, le=1_000)] = 1
    snapshot_seconds: Annotated[float, Meta(gt=0)] = 10.0
    retention_mb: Annotated[float, Meta(gt=0)] = 256.0

    def possible_tasks(self) -> list[Task]:
        """List the tasks that the models and their parameters allow. Raise if there is none."""
        for name in (*self.models, *self.parameters):
            if name in registry.BASELINES:
                raise ConfigError(f"{name} is a baseline, which always runs; leave it out")
            if name not in registry.MODELS and not trust.is_estimator(name):
                raise ConfigError(f"there is no model {name!r}; {suggest(name, registry.MODELS)}")
            if self.models and name not in self.models:
                raise ConfigError(f"there are parameters for {name}, which is not in `models`")
        if self.pca_scaled and not self.pca:
            raise ConfigError("`pca_scaled` needs `pca`, the number of components")
        possible, problems = [], []
        for task in self._named_tasks():
            try:
                for name in self.models or self.parameters:
                    for parameters in variants.expand(name, self.parameters.get(name, {})).values():
                        registry.with_defaults(name, task, parameters)
                possible.append(task)
            except ConfigError as problem:
                problems.append(problem)
        if not possible:
            raise problems[0]
        return possible

    def steps(self) -> dict[str, Any]:
        """Give the settings of the steps in front of the models, or none if there is no step."""
        steps = {"clip": self.clip, "select": self.select, "pca": self.pca}
        return steps | {"pca_scaled": self.pca_scaled} if any(steps.values()) else {}

    def _named_tasks(self) -> list[Task]:
        if self.target is None:
            # A target that was forgotten must not pass for a wish to find clusters.
            if not (self.models or self.task):
                others = ", ".join(registry.models_for("unsupervised"))
                raise ConfigError(f"name a `target`, or with none, `models` from {others}")
            needy = {
                "task": self.task != "unsupervised" and self.task,
                "positive": self.positive,
                "select": self.select,
            }
            for key in filter(needy.get, needy):
                raise ConfigError(f"`{key}` = {needy[key]!r} needs a target")
            return ["unsupervised"]
        if self.task == "unsupervised":
            raise ConfigError("an unsupervised stream has no `target`; leave it out")
        if self.positive and self.task == "regression":
            raise ConfigError("`positive` names a class, and regression has none; leave it out")
        named: Task | None = "classification" if self.positive else self.task
        return [named] if named else list(get_args(TargetTask))
