"""The commented configuration that `init` writes."""

from pathlib import Path

import tomli_w

from headrace.learners import registry
from headrace.learners.model import Task
from headrace.learners.river_adapter import trust
from headrace.stream.log.opening import DEFAULT_STATE
from headrace.stream.settings import Settings


def log_lines(kafka: str | None, state: Path | None) -> str:
    if kafka:
        return f'{_line("kafka", kafka)}  # or, with no broker: state = "{DEFAULT_STATE}"\n'
    return f'{_line("state", str(state or DEFAULT_STATE))}  # or: kafka = "localhost:9092"\n'


def stream_table(stream: str, settings: Settings) -> str:
    task = settings.possible_tasks()[0]
    kinds, tuned = set(settings.columns.values()), settings.parameters
    models = settings.models or registry.default_models(task, kinds, tuned)
    lines = [
        "",
        f"[streams.{stream}]",
        _line("target", settings.target) if settings.target else "# There is no target.",
        _line("task", task),
        "# A column of unique ids lets labels come later, and makes a repeated event count once.",
        _line("id", settings.id) if settings.id else '# id = "event_id"',
        "# A class to catch gives each prediction a verdict, within a budget of false positives.",
        _line("positive", settings.positive) if settings.positive else '# positive = "spam"',
        _line("false_positive_budget", settings.false_positive_budget),
        *(_line(key, value) for key, value in settings.steps().items() if value is not None),
        "# The baselines always run beside these.",
        "models = [" + ", ".join(f'"{name}"' for name in models) + "]",
        "# How many events the rolling scores cover.",
        _line("window", settings.window),
        _line("seed", settings.seed),
        f"# Topics of your own, to read as well as {stream}.events.",
        '# topics = ["orders"]',
        "",
        "# Each is a number, category, text, time, id or ignored. Any other column is guessed.",
        f"[streams.{stream}.columns]",
        tomli_w.dumps(settings.columns),
        "# Parameters cannot change once a model has learned. A list of values races them.",
    ]
    for model, parameters in (tuned or {models[0]: {}}).items():
        table = f'"{model}"' if trust.is_estimator(model) else model
        lines.append(f"{'' if tuned else '# '}[streams.{stream}.parameters.{table}]")
        lines += [_line(key, value) for key, value in parameters.items()]
        lines += [
            f"# {_line(key, value)}"
            for key, value in _defaults(model, task).items()
            if value is not None and key not in parameters
        ]
    return "\n".join(lines) + "\n"


def _defaults(model: str, task: Task) -> dict[str, object]:
    return {} if trust.is_estimator(model) else registry.with_defaults(model, task, {})


def _line(key: str, value: object) -> str:
    return tomli_w.dumps({key: value}).rstrip()
