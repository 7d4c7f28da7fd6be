"""The commented configuration that `init` writes."""

from pathlib import Path
from textwrap import wrap

import tomli_w
from msgspec.structs import replace

from headrace.declarations import declarations
from headrace.learners import registry
from headrace.learners.model import Task
from headrace.learners.river_adapter import trust
from headrace.stream.log.opening import DEFAULT_STATE
from headrace.stream.settings import Settings


def log_line(kafka: str | None, state: Path | None) -> str:
    if kafka:
        return f'kafka = {_toml(kafka)}  # or, with no broker: state = "{DEFAULT_STATE}"\n'
    return f'state = {_toml(str(state or DEFAULT_STATE))}  # or: kafka = "localhost:9092"\n'


def stream_table(stream: str, settings: Settings) -> str:
    """Write every setting under its help. One that has its default is commented out."""
    task, kinds = settings.possible_tasks()[0], set(settings.columns.values())
    models = settings.models or registry.default_models(task, kinds, settings.parameters)
    settings = replace(settings, task=task, models=tuple(models))
    keys, tables = ["", f"[streams.{stream}]"], []
    for setting in declarations(Settings):
        comment = [f"# {line}" for line in wrap(setting.help.replace("NAME.", f"{stream}."), 98)]
        value = getattr(settings, setting.key)
        if setting.key == "parameters":
            tables += [*comment, *_parameters(stream, settings, task)]
        elif isinstance(value, dict):
            tables += ["", *comment, f"[streams.{stream}.{setting.key}]", tomli_w.dumps(value)]
        elif value == setting.default:
            keys += [*comment, f"# {setting.key} = {_toml(setting.example)}"]
        else:
            keys += [*comment, f"{setting.key} = {_toml(value)}"]
    return "\n".join([*keys, *tables, ""])


def _parameters(stream: str, settings: Settings, task: Task) -> list[str]:
    lines = []
    for model, given in (settings.parameters or {settings.models[0]: {}}).items():
        is_estimator = trust.is_estimator(model)
        table = f"[streams.{stream}.parameters.{_toml(model) if is_estimator else model}]"
        lines.append(table if settings.parameters else f"# {table}")
        lines += [f"{key} = {_toml(value)}" for key, value in given.items()]
        defaults = {} if is_estimator else registry.with_defaults(model, task, {})
        lines += [
            f"# {key} = {_toml(value)}"
            for key, value in defaults.items()
            if value is not None and key not in given
        ]
    return lines


def _toml(value: object) -> str:
    """Spell a value on one line. The library would give each item of an array its own."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip()
